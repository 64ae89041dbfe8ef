"""`run` generates what a loop over ONNX Runtime does."""

import json
import wave

import numpy as np
import onnx
import opfit as api
import pytest
from support.cli import convert, opfit, opfit_json
from support.decoders import first_inputs, generate, tiny_decoder
from support.small_models import convnet, node, port, save
from support.words import as_text, write_tokenizer

from support import vendors

PROMPT = [5, 9, 33, 2, 17]


@pytest.fixture(scope="module")
def model(folder):
    write_tokenizer(folder)
    return tiny_decoder(folder / "model.onnx")


def greedy(model, prompt=PROMPT, count=8):
    return generate(model, model, prompt, count)[0].argmax(-1).tolist()


def said(model, *flags):
    return opfit_json("run", model, "--prompt", as_text(PROMPT), "--max-tokens", 8, *flags)["generated"]


def test_the_text_alone_is_printed(model):
    done = opfit("run", model, "--prompt", as_text(PROMPT), "--max-tokens", 8)
    assert done.stdout == f" {as_text(greedy(model))}\n"


@pytest.mark.parametrize("style", ["genai", "gpt2"])
def test_other_ports(style, model):
    other = tiny_decoder(model.with_name(f"{style}.onnx"), style)
    assert said(other)["tokens"] == greedy(other)


def test_names_and_order_play_no_part(model):
    changed = onnx.load(model)
    names = {each.name: f"x{index}" for index, each in enumerate([*changed.graph.input, *changed.graph.output])}
    for each in changed.graph.node:
        each.input[:], each.output[:] = ([names.get(x, x) for x in side] for side in (each.input, each.output))
    for each in [*changed.graph.input, *changed.graph.output]:
        each.name = names[each.name]
    changed.graph.input.reverse()
    changed.graph.output.sort(key=lambda each: each.name[::-1])
    onnx.save(changed, model.with_name("renamed.onnx"))
    assert said(model.with_name("renamed.onnx"))["tokens"] == greedy(model)


def test_a_fixed_cache_fills_up(model):
    fixed = convert(model, model.with_name("fixed.tflite"), "--kv-cache", 10, "--prefill", 4)
    found = said(fixed, "--on", "litert")
    assert (found["tokens"], found["stopped_by"]) == (greedy(model)[:6], "full cache")
    assert "room for 10" in opfit("run", fixed, "--prompt", as_text(3 * PROMPT), status=2).stderr


def test_the_files_beside_the_model_give_the_first_and_the_last_token(model, tmp_path):
    write_tokenizer(tmp_path, before=[1], after=[2])
    expected = greedy(model, [1, *PROMPT])
    end = max(expected, key=expected.index)
    (tmp_path / "generation_config.json").write_text("\ufeff" + json.dumps({"eos_token_id": [end]}))
    found = api.generate(model, as_text(PROMPT), tokenizer=tmp_path)
    assert (found.tokens, found.stopped_by) == (expected[: expected.index(end) + 1], "end token")
    assert found.text.split() == as_text(found.tokens[:-1]).split()


def test_an_encoder_feeds_the_decoder(model, tmp_path):
    decoder = tiny_decoder(model.with_name("whisper.onnx"), "whisper", batch=1)
    heard = {name: value for name, value in first_inputs(decoder, [3]).items() if name.startswith("encoder")}
    nodes = [node("Add", f"sound offset{i}", name) for i, name in enumerate(heard)]
    offsets = {f"offset{i}": value for i, value in enumerate(heard.values())}
    ports = [port(name, value.shape) for name, value in heard.items()][::-1]
    encoder = save(tmp_path / "encoder.onnx", nodes, [port("sound", [1, 16])], ports, **offsets)
    for name, length in (("silence", 16), ("long", 17)):
        with wave.open(str(tmp_path / f"{name}.wav"), "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes(bytes(2 * length))
    write_tokenizer(tmp_path)
    config = {"decoder_start_token_id": 3, "lang_to_id": {"a": 10, "b": 11, "c": 12}, "no_timestamps_token_id": 4}
    (tmp_path / "generation_config.json").write_text(json.dumps(config))
    language = 10 + generate(decoder, decoder, [3], 1)[0, 0, 10:13].argmax()

    flags = "run", decoder, "--encoder", encoder, "--tokenizer", tmp_path, "--max-tokens", 8, "--data"
    assert opfit_json(*flags, tmp_path / "silence.wav")["generated"]["tokens"] == greedy(decoder, [3, language, 4])
    assert "its end would be lost" in opfit(*flags, tmp_path / "long.wav", status=2).stderr


def without_cache(model, path, length="length"):
    """Its caches become empty constants."""
    changed = onnx.load(model)
    for name, value in list(first_inputs(model, [0]).items())[3:]:
        changed.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    del changed.graph.input[:], changed.graph.output[1:]
    changed.graph.input.extend(port(x, [1, length], np.int64) for x in ("input_ids", "attention_mask", "position_ids"))
    onnx.save(changed, path)
    return path


@pytest.mark.parametrize("length", ["length", 16])
def test_a_decoder_without_a_cache(length, model):
    assert said(without_cache(model, model.with_name("plain.onnx"), length))["tokens"] == greedy(model)


def test_what_cannot_generate_is_refused(model, tmp_path):
    def refusal(path, *flags, **options):
        return opfit("run", path, "--prompt", as_text(PROMPT), *flags, status=2, **options).stderr

    assert "cannot generate text" in refusal(convnet(tmp_path / "convnet.onnx"))
    assert "no tokenizer.json beside" in refusal(tiny_decoder(tmp_path / "alone.onnx", vocabulary=32))
    assert "has 32 tokens" in refusal(tmp_path / "alone.onnx", "--tokenizer", model.parent)
    (tmp_path / "tokenizers.py").write_text("raise ImportError")
    assert "pip install tokenizers" in refusal(model, env={"PYTHONPATH": str(tmp_path)})

    table = np.random.default_rng(0).standard_normal((64, 8), np.float32)
    nodes = [node("Gather", "table ids", "x"), node("ReduceMean", "x", "all", axes=[1])]
    nodes += [node("Add", "x all", "y"), node("MatMul", "y head", "logits")]
    ports = [port("ids", [1, "n"], np.int64)], [port("logits", [1, "n", 64])]
    masked = save(model.with_name("masked.onnx"), nodes, *ports, table=table, head=table.T)
    assert vendors.run(masked, [np.array([PROMPT])])[0].shape == (1, 5, 64)
    assert "from those before it" in refusal(masked)


def test_a_head_size_that_the_file_leaves_open(model):
    genai = tiny_decoder(model.with_name("genai.onnx"), "genai")
    changed = onnx.load(genai)
    for each in [*changed.graph.input[2:], *changed.graph.output[1:]]:
        each.type.tensor_type.shape.dim[3].dim_param = "kv_cache_dim"
    onnx.save(changed, model.with_name("open.onnx"))
    assert said(model.with_name("open.onnx"))["tokens"] == greedy(genai)
