"""ONNX's node tests, through raising and the engine: each is right, or refused by name."""

from dataclasses import replace

import numpy as np
import onnx
from support.cli import opfit
from support.node_cases import node_cases

# These miss ONNX's tolerance by rounding alone, as where a sum cancels to zero, and the expected values are themselves
# rounded. They must be within one unit in the last place of their largest value.
ROUNDED = {
    "test_attention_4d_causal_fp16_expanded",
    "test_basic_deform_conv_with_padding",
    "test_dft_inverse",
    "test_dft_inverse_opset19",
}


def run_case(case, folder):
    """Returns None if the case passes, and the message if it is refused."""
    result = folder / "out.npz"
    data = folder / "in.npz"
    np.savez(
        data, **{name: x.astype(np.float32) if x.dtype.name == "bfloat16" else x for name, x in case.inputs.items()}
    )
    done = opfit("run", case.save(folder), *(["--data", data] if case.inputs else []), "-o", result, status=None)
    graph = onnx.load_from_string(case.model).graph
    if done.returncode != 0:
        assert done.returncode == 1, done.stderr
        assert any(f'{node.op_type} "' in done.stderr for node in graph.node), done.stderr
        return done.stderr
    if case.name in ROUNDED:
        case = replace(case, rtol=0, atol=float(np.spacing(np.abs(case.outputs[0]).max())))
    with np.load(result) as got:
        case.assert_matches([got[port.name] for port in graph.output])
    return None


def test_nine_in_ten_pass_and_none_is_wrong(tmp_path):
    cases = node_cases()
    refused, wrong = [], {}
    for case in cases:
        try:
            if run_case(case, tmp_path):
                refused.append(case.name)
        except AssertionError as error:
            wrong[case.name] = str(error)
    assert wrong == {}
    assert len(cases) >= 1300
    assert len(refused) <= len(cases) / 10, refused
