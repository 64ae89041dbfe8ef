"""The keyword-spotting job: its clips, and an IR with the forms that fail on the Arm plugin."""

import numpy as np

from support.cli import CORPUS

JOB = CORPUS / "jobs/wav2vec2"
MODEL = JOB / "wav2vec2_kws.onnx"


def clips():
    """Each input, with its expected logits."""
    return [
        (
            np.loadtxt(JOB / f"input{suffix}.txt", np.float32).reshape(1, -1),
            np.loadtxt(JOB / f"expected_logits{suffix}.txt", np.float32).reshape(1, -1),
        )
        for suffix in ("", "_2", "_3")
    ]


def layers(path, kind):
    import openvino

    return [op for op in openvino.Core().read_model(path).get_ordered_ops() if op.get_type_name() == kind]


def mvn_axes(path):
    return [op.input_value(1).get_node().get_vector().tolist() for op in layers(path, "MVN")]


def make_ir(folder):
    """Converts with OpenVINO's own converter, and writes each last-axis MVN's axis as -1, as older ones did."""
    import openvino
    import openvino.opset13 as ops
    from openvino.tools.ovc import convert_model

    model = convert_model(MODEL)
    for op in model.get_ordered_ops():
        if op.get_type_name() != "MVN":
            continue
        last = len(op.get_input_partial_shape(0)) - 1
        if op.input_value(1).get_node().get_vector().tolist() in ([last], [-1]):
            op.input(1).replace_source_output(ops.constant(np.array([-1], np.int64)).output(0))
    path = folder / "wav2vec2_kws.xml"
    openvino.save_model(model, path, compress_to_fp16=False)
    assert [-1] in mvn_axes(path)
    assert "opset8" in {op.get_type_info().version_id for op in layers(path, "Slice")}
    return path
