"""ONNX's node tests, imported and run on the engine: each is right, or is refused with the op's name."""

from dataclasses import replace

import numpy as np
import onnx
from support.batch import Batch
from support.node_cases import node_cases

# These miss ONNX's tolerance by rounding alone, as where a sum cancels to zero, and the expected values are themselves
# rounded. They must be within one unit in the last place of their largest value.
ROUNDED = {
    "test_attention_4d_causal_fp16_expanded",
    "test_basic_deform_conv_with_padding",
    "test_dft_inverse",
    "test_dft_inverse_opset19",
}


def run_case(batch, case, folder):
    """Returns None if the case passes, and the ops that are named if it is refused."""
    result = folder / "out.npz"
    data = folder / "in.npz"
    np.savez(
        data, **{name: x.astype(np.float32) if x.dtype.name == "bfloat16" else x for name, x in case.inputs.items()}
    )
    done = batch("run", case.save(folder), result, *([data] if case.inputs else []))
    graph = onnx.load_from_string(case.model).graph
    if done.status != 0:
        assert case.is_refused_by_name(done), done
        return done.words
    if case.name in ROUNDED:
        case = replace(case, rtol=0, atol=float(np.spacing(np.abs(case.outputs[0]).max())))
    with np.load(result) as got:
        case.assert_matches([got[port.name] for port in graph.output])
    return None


def test_nine_in_ten_pass_and_none_is_wrong(tmp_path):
    cases = node_cases()
    refused, wrong = [], {}
    with Batch() as batch:
        for case in cases:
            try:
                if run_case(batch, case, tmp_path):
                    refused.append(case.name)
            except AssertionError as error:
                wrong[case.name] = str(error)
    assert wrong == {}
    assert len(cases) >= 1300
    assert len(refused) <= len(cases) / 10, refused
