import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import convert
from support.ir_models import check, layer, noise, save

from support import vendors

UNARY = [
    "Abs",
    "Acos",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "Ceiling",
    "Cos",
    "Cosh",
    "Erf",
    "Exp",
    "Floor",
    "HSigmoid",
    "HSwish",
    "IsFinite",
    "IsNaN",
    "Log",
    "Mish",
    "Negative",
    "Relu",
    "Sigmoid",
    "Sign",
    "Sin",
    "Sinh",
    "SoftPlus",
    "SoftSign",
    "Sqrt",
    "Swish",
    "Tan",
    "Tanh",
]
BINARY = [
    "Add",
    "Divide",
    "Equal",
    "FloorMod",
    "Greater",
    "GreaterEqual",
    "Less",
    "LessEqual",
    "Maximum",
    "Minimum",
    "Mod",
    "Multiply",
    "NotEqual",
    "SquaredDifference",
    "Subtract",
]


def test_functions():
    def build(x, wide):
        plain = [layer(kind, 13, wide if kind not in ("Acos", "Asin", "Atanh", "Log", "Sqrt") else x) for kind in UNARY]
        return plain + [
            layer("Clamp", 1, wide, min=-0.5, max=2.0),
            layer("Elu", 1, wide, alpha=0.3),
            layer("Selu", 1, wide, [1.5], [1.1]),
            layer("Gelu", 2, wide),
            layer("Gelu", 7, wide, approximation_mode="TANH"),
            layer("Swish", 4, wide, 0.7),
            layer("HardSigmoid", 1, wide, 0.2, 0.4),
            layer("Round", 5, wide, mode="half_to_even"),
            layer("Round", 5, wide, mode="half_away_from_zero"),
            layer("Power", 1, x, wide),
        ]

    check(build, np.linspace(0.05, 0.95, 17, dtype=np.float32), np.linspace(-4, 4, 17, dtype=np.float32))


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
def test_operators_broadcast_and_keep_signs(dtype):
    def build(a, b):
        return [layer(kind, 13, a, b) for kind in BINARY]

    check(build, np.arange(-7, 8).reshape(3, 5, 1).astype(dtype), np.array([-4, -2, 1, 4], dtype))


def test_logic_and_bits():
    def build(a, b):
        p, q = layer("Less", 1, a, np.int32(3)), layer("Less", 1, b, np.int32(3))
        return [
            *(layer(kind, 13, p, q) for kind in ("LogicalAnd", "LogicalOr", "LogicalXor")),
            *(layer(kind, 13, a, b) for kind in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")),
            layer("Select", 1, layer("LogicalNot", 1, p), a, b),
            layer("BitwiseNot", 13, a),
        ]

    check(build, np.arange(6, dtype=np.int32).reshape(6, 1), np.arange(6, dtype=np.int32))


@settings(max_examples=5)
@given(st.sampled_from([(1,), (3,), (5,), (3, 1, 1), (1, 3, 4, 5)]))
def test_prelu_slopes(slope):
    check(lambda x: layer("PRelu", 1, x, noise(*slope)), noise(2, 3, 4, 5))


@given(st.sets(st.integers(-4, -1), min_size=1).map(sorted), st.booleans())
def test_reductions(axes, keep):
    def build(x):
        kinds = ["L1", "L2", "Max", "Mean", "Min", "Prod", "Sum"]
        return [
            *(layer(f"Reduce{kind}", 13, x, axes, keep_dims=keep) for kind in kinds),
            layer("ReduceLogicalOr", 1, layer("Less", 1, x, -1.0), axes, keep_dims=keep),
            layer("CumSum", 3, x, axes[0], exclusive=keep, reverse=len(axes) > 1),
            layer("Softmax", 8, x, axis=axes[0]),
            layer("LogSoftmax", 5, x, axis=axes[0]),
        ]

    check(build, noise(2, 3, 2, 4), open_axes=[0])


@given(st.sampled_from([[1], [3], [2, 3], [1, 2, 3], [0, 2]]), st.booleans(), st.booleans())
def test_normalizations(axes, first, second):
    def build(x):
        scale, shift = noise(4), noise(4, seed=1)
        place = "inside_sqrt" if second else "outside_sqrt"
        return [
            layer("MVN", 6, x, axes, normalize_variance=first, eps=0.1, eps_mode=place),
            layer("MVN", 2, x, across_channels=first, normalize_variance=second, eps=0.1),
            layer("NormalizeL2", 1, x, axes, eps=0.5, eps_mode="add" if first else "max"),
            layer("LRN", 1, x, [1] if first else [2, 3], alpha=0.5, beta=0.75, bias=2.0, size=3),
            layer("GRN", 1, x, bias=0.25),
            layer("BatchNormInference", 5, x, scale, shift, shift, scale**2, epsilon=0.01),
            layer("GroupNormalization", 12, x, scale, shift, num_groups=2, epsilon=0.01),
        ]

    check(build, noise(2, 4, 3, 5))


def test_lrn_keeps_a_fractional_bias_that_the_cpu_device_would_drop(tmp_path):
    x = noise(1, 1, 3, 3)
    source = save(
        tmp_path / "source.xml", lambda x: layer("LRN", 1, x, [1], alpha=0.6, beta=0.75, bias=1.5, size=3), [x]
    )
    result = convert(source, tmp_path / "result.xml")
    vendors.assert_close(vendors.run(result, [x]), [x / (1.5 + 0.2 * x**2) ** 0.75])
