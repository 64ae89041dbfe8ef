"""ONNX's node tests, written as TFLite and run on LiteRT: each is right, or refused by name."""

import multiprocessing

import onnx
from support import vendors
from support.cli import opfit
from support.node_cases import node_cases

# Converted, but beyond what LiteRT's arithmetic gives.
KNOWN_DIFFERENCES = {
    "test_expm1_special_values_float16",  # these three: XNNPACK does not pass a NaN on
    "test_expm1_special_values_float32",
    "test_expm1_special_values_float64",
    "test_logcumsumexp_special_values",  # LiteRT clamps infinite sums to the largest float
    "test_log1p_near_negative_one_float64",  # the input is -1 in float32
    "test_unpack_empty_expanded",  # these two: the Python interface cannot return an empty tensor of dynamic size
    "test_unpack_empty_rows_expanded",
}


def compare(case, got):
    """Some cases ask for digits that float32 kernels lose; those must still agree to a millionth."""
    try:
        case.assert_matches(got)
    except AssertionError:
        assert all(want.dtype.kind == "f" for want in case.outputs)
        vendors.assert_close(got, case.outputs, tolerance=1e-6)
        return "rounded"
    return "right"


def verdict_on(case, folder):
    target = folder / "model.tflite"
    done = opfit("convert", case.save(folder), "-o", target, "--no-verify", status=None)
    if done.returncode != 0:
        named = any(f'{node.op_type} "' in done.stderr for node in onnx.load_from_string(case.model).graph.node)
        return "refused" if done.returncode == 1 and named else "wrong", done.stderr
    try:
        return compare(case, vendors.run(target, list(case.inputs.values()))), ""
    except (AssertionError, RuntimeError, ValueError) as error:
        return "wrong", str(error)


def send_verdicts(cases, folder, sender):
    for case in cases:
        sender.send(verdict_on(case, folder))


def verdicts(cases, folder):
    """LiteRT aborts on some files, so it runs in a child, which is started again after the case that ended it."""
    found = []
    while len(found) < len(cases):
        receiver, sender = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(
            target=send_verdicts, args=(cases[len(found) :], folder, sender)
        )
        child.start()
        sender.close()
        try:
            while len(found) < len(cases):
                found.append(receiver.recv())
        except EOFError:
            found.append(("wrong", "LiteRT crashed"))
        child.join()
    return dict(zip((case.name for case in cases), found, strict=True))


def test_each_is_right_or_refused(tmp_path):
    # LiteRT's Python interface cannot feed or return bfloat16.
    cases = [
        case
        for case in node_cases()
        if all(value.dtype.name != "bfloat16" for value in (*case.inputs.values(), *case.outputs))
    ]
    found = verdicts(cases, tmp_path)
    wrong = {name: detail for name, (verdict, detail) in found.items() if verdict == "wrong"}
    assert {name: detail for name, detail in wrong.items() if name not in KNOWN_DIFFERENCES} == {}
    assert sum(verdict == "right" for verdict, _ in found.values()) >= 0.85 * len(cases)
