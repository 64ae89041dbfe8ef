"""--prepare log-mel gives what transformers' WhisperFeatureExtractor does."""

import json
import subprocess
import wave

import numpy as np
import pytest
from support.cli import needs_full_sweep, opfit
from support.frameworks import framework_python
from support.small_models import identity

RATE = 16000


def write_sound(path, seconds):
    time = np.arange(int(seconds * RATE)) / RATE
    chirp = np.sin(2 * np.pi * 3000 * time**2) * np.exp(-4 * time) + np.random.default_rng(0).normal(0, 1e-3, len(time))
    samples = np.round(chirp * 20000).astype("<i2")
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return samples / 32768


def log_mel(samples, bands, frames, window=400, hop=160):
    samples = np.pad(np.pad(samples, (0, frames * hop))[: frames * hop], window // 2, "reflect")
    pieces = np.lib.stride_tricks.sliding_window_view(samples, window)[::hop][:frames]
    power = np.abs(np.fft.rfft(pieces * np.hanning(window + 1)[:-1])) ** 2
    mels = np.linspace(0, 15 + 27 * np.log(RATE / 2000) / np.log(6.4), bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz = np.fft.rfftfreq(window, 1 / RATE)
    filters = [np.interp(hertz, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(bands)]
    logs = np.log10(np.maximum(filters @ power.T, 1e-10))
    return np.maximum(logs, logs.max() - 8) / 4 + 1


def fed(folder, shape, *flags):
    model = identity(folder / "model.onnx", shape)
    opfit("run", model, "--data", folder / "sound.wav", "-o", folder / "out.npy", *flags)
    return np.load(folder / "out.npy")[0]


@pytest.mark.parametrize("frames", [30, 100])
def test_a_sound_is_cut_or_padded_to_the_input(frames, tmp_path):
    expected = log_mel(write_sound(tmp_path / "sound.wav", 0.5), 80, frames)
    np.testing.assert_allclose(fed(tmp_path, [1, 80, frames], "--prepare", "log-mel"), expected, atol=1e-5)
    np.testing.assert_allclose(fed(tmp_path, [1, frames, 80], "--prepare", "log-mel=80").T, expected, atol=1e-5)


def test_the_config_beside_the_model_is_enough(tmp_path):
    samples = write_sound(tmp_path / "sound.wav", 0.5)
    config = {"feature_extractor_type": "WhisperFeatureExtractor", "sampling_rate": RATE, "feature_size": 32}
    config |= {"n_fft": 256, "hop_length": 200, "chunk_length": 1}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config))
    np.testing.assert_allclose(fed(tmp_path, ["n", "bands", "frames"]), log_mel(samples, 32, 80, 256, 200), atol=1e-5)
    np.testing.assert_allclose(fed(tmp_path, [1, "samples"]), samples)


@needs_full_sweep
@pytest.mark.parametrize("bands", [80, 128])
def test_against_transformers(bands, tmp_path):
    np.save(tmp_path / "samples.npy", write_sound(tmp_path / "sound.wav", 3).astype("f"))
    script = f"""
import numpy as np, transformers
extractor = transformers.WhisperFeatureExtractor(feature_size={bands})
extractor.save_pretrained(".")
np.save("expected.npy", extractor(np.load("samples.npy"), sampling_rate={RATE}).input_features[0])
"""
    subprocess.run([framework_python("torch"), "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(fed(tmp_path, [1, bands, 3000]), np.load(tmp_path / "expected.npy"), atol=2e-4)
