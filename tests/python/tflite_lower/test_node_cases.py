"""ONNX's node tests, written as TFLite and run on LiteRT: each is right, or refused by name."""

import multiprocessing

from support.batch import Batch
from support.node_cases import node_cases

from support import vendors


def compare(case, got):
    """Some cases ask for digits that float32 kernels lose; those must still agree to a millionth."""
    try:
        case.assert_matches(got)
    except AssertionError:
        assert all(want.dtype.kind == "f" for want in case.outputs)
        vendors.assert_close(got, case.outputs, tolerance=1e-6)
        return "rounded"
    return "right"


def verdict_on(batch, case, folder):
    target = folder / "model.tflite"
    done = batch("convert", case.save(folder), target)
    if done.status != 0:
        return "refused" if case.is_refused_by_name(done) else "wrong", done
    try:
        return compare(case, vendors.run(target, list(case.inputs.values()))), ""
    except (AssertionError, RuntimeError, ValueError) as error:
        return "wrong", str(error)


def send_verdicts(cases, folder, sender):
    with Batch() as batch:
        for case in cases:
            sender.send(verdict_on(batch, case, folder))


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
    assert {name: detail for name, (verdict, detail) in found.items() if verdict == "wrong"} == {}
    assert sum(verdict == "right" for verdict, _ in found.values()) >= 0.85 * len(cases)
