import numpy as np
import pytest
from support.feeding import fed, feeding_error, feeding_notes, save_tone, tone


def save_numbers(folder, names):
    """Each file holds its place in `names`."""
    for place, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / name, np.float32([place]))
    return folder


@pytest.mark.parametrize(
    "names",
    [
        [f"frame{i}.npy" for i in (0, 1, 2, 9, 10, 11, 100)],
        [f"{i:03}.npy" for i in (0, 1, 9, 10, 99, 100, 999, 1000)],
        ["take2/9.npy", "take2/10.npy", "take10/1.npy"],
        ["cam1_f2.npy", "cam1_f10.npy", "cam2_f1.npy"],
    ],
)
def test_frames_come_by_number(tmp_path, names):
    assert fed(tmp_path, [1], save_numbers(tmp_path / "data", names)).ravel().tolist() == list(range(len(names)))


def test_links_are_followed_and_cycles_end(tmp_path):
    save_numbers(tmp_path, ["data/a/1.npy", "store/1.npy", "single.npy"])
    data = tmp_path / "data"
    (data / "b").symlink_to("../store")
    (data / "c.npy").symlink_to("../single.npy")
    (tmp_path / "store" / "back").symlink_to("../data")
    (data / "0_alias").symlink_to("a")
    assert fed(tmp_path, [1], data).ravel().tolist() == [0, 1, 2]
    assert "2 repeated folders" in feeding_notes(tmp_path, [1], data)


def test_what_is_left_out_is_told(tmp_path):
    data = save_numbers(tmp_path / "data", ["1.npy"])
    for name in ("a.json", "b.JSON", "labels.txt", ".DS_Store"):
        (data / name).write_text("1")
    assert "left out: 2 .json files, 1 .txt file, 1 hidden file" in feeding_notes(tmp_path, [1], data)


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "memo.m4a", "gone"])
def test_a_sample_that_cannot_be_read_is_an_error(tmp_path, name):
    data = save_numbers(tmp_path / "data", ["1.npy"])
    (data / name).symlink_to("nowhere") if name == "gone" else (data / name).write_text("1")
    assert name in feeding_error(tmp_path, [1], data)


@pytest.mark.parametrize(
    ("rates", "flags", "rate"),
    [
        ([48000, 16000, 44100], [], 16000),
        ([8000, 22050, 22050], [], 22050),
        ([8000, 44100], ["--prepare", "rate=16000"], 16000),
    ],
)
def test_sounds_are_resampled_to_one_rate(tmp_path, rates, flags, rate):
    (clips := tmp_path / "clips").mkdir()
    for place, each in enumerate(rates):
        save_tone(clips / f"{place}.wav", each)
    for clip in fed(tmp_path, [1, "n"], clips, *flags):
        np.testing.assert_allclose(clip[0, 200:-200], tone(rate)[200:-200], atol=1e-3)
    notes = feeding_notes(tmp_path, [1, "n"], clips, *flags)
    assert f"at {rate} Hz" in notes and f"1 from {rates[0]} Hz" in notes


@pytest.mark.parametrize("lost", [1, 2, 1000])
def test_a_cut_sound_is_an_error(tmp_path, lost):
    clip = save_tone(tmp_path / "clip.wav", 16000)
    clip.write_bytes(clip.read_bytes()[:-lost])
    assert "clip.wav is cut short" in feeding_error(tmp_path, [1, "n"], clip)


@pytest.mark.parametrize("length", [0x7FFFF000, 0xFFFFFFFF])
def test_a_sound_from_a_pipe_need_not_state_its_length(tmp_path, length):
    clip = save_tone(tmp_path / "clip.wav", 16000)
    whole, stated = clip.read_bytes(), length.to_bytes(4, "little")
    clip.write_bytes(whole[:4] + stated + whole[8:40] + stated + whole[44:])
    np.testing.assert_allclose(fed(tmp_path, [1, "n"], clip)[0], tone(16000), atol=1e-4)
