"""Text as --data and --calibrate."""

import numpy as np
import pytest
from support.cli import opfit, opfit_json
from support.decoders import generate, tiny_decoder
from support.small_models import node, port, save
from support.words import as_text, random_lines, write_tokenizer

LINES = random_lines(6, 20)


@pytest.fixture(scope="module")
def echo(folder):
    """An encoder whose output shows its tokens, their types and its mask."""
    write_tokenizer(folder, before=[1], after=[2])
    nodes = [node("Gather", "words a", "x"), node("Gather", "types c", "y"), node("Add", "x y", "sum")]
    nodes += [node("Cast", "b", "mask", to=1), node("Unsqueeze", "mask last", "column")]
    nodes += [node("Mul", "sum column", "out")]
    tables = {"words": np.arange(1, 65, dtype="f")[:, None].repeat(2, 1), "types": np.float32([[-1, -1], [99, 99]])}
    ports = [port(name, [1, 8], np.int64) for name in "cba"], [port("out", [1, 8, 2])]
    return save(folder / "echo.onnx", nodes, *ports, **tables, last=np.array([2]))


@pytest.mark.parametrize("text", ["{}\n{}\n", "\ufeff{}\r\n\r\n  {}", "\n{}\r{}\r"])
def test_an_encoder_gets_each_line_padded_or_cut(text, echo, tmp_path):
    (tmp_path / "Lines.TXT").write_bytes(text.format(as_text([7, 8, 9]), as_text(range(10, 20))).encode())
    (tmp_path / "labels.json").write_text("{}")
    opfit("run", echo, "--data", tmp_path, "-o", tmp_path / ".out.npy")
    assert np.load(tmp_path / ".out.npy")[:, 0, :, 0].tolist() == [[1, 7, 8, 9, 2, 0, 0, 0], [1, *range(10, 16), 2]]


@pytest.mark.parametrize(("encoding", "message"), [("utf-16", "is UTF-16"), ("cp1252", "line 2: this is not UTF-8")])
def test_other_encodings_are_refused(encoding, message, echo, tmp_path):
    (tmp_path / "text.txt").write_bytes("a first line\nin a café".encode(encoding))
    assert message in opfit("run", echo, "--data", tmp_path / "text.txt", status=2).stderr


def test_a_decoder_is_calibrated_with_real_caches(tmp_path):
    model = tiny_decoder(tmp_path / "model.onnx")
    write_tokenizer(tmp_path)
    (tmp_path / "texts").mkdir()
    for index, line in enumerate(LINES):
        (tmp_path / f"texts/{index}.md").write_text(as_text(line))
    flags = "-o", tmp_path / "out.onnx", "--calibrate", tmp_path / "texts", "--no-verify"
    report = opfit_json("convert", model, *flags)["quantization"]
    assert report["samples"] == 2 * len(LINES)
    assert "120 tokens in 6 windows" in report["data"][0]

    # The second step reads the caches, whose ranges only real ones can have given.
    want, have = (generate(path, model, LINES[0][:10], 2)[0] for path in (model, tmp_path / "out.onnx"))
    assert want[0].argmax() == have[0].argmax()
    assert np.linalg.norm(have[1] - want[1]) < 0.2 * np.linalg.norm(want[1])

    # Its caches are still found among the layers that quantize them.
    prompt = "--prompt", as_text(LINES[0][:10]), "--max-tokens", 1
    assert opfit_json("run", tmp_path / "out.onnx", *prompt)["generated"]["tokens"] == [want[0].argmax()]
