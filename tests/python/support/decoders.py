"""Tiny seeded language models with a key-value cache, in the forms that exporters write.

| Style | Like | Inputs before the caches |
|---|---|---|
| exported | Llama from torch.onnx, with everything written out | input_ids, attention_mask, position_ids |
| opset23 | The same with Attention, RotaryEmbedding and RMSNormalization | The same |
| genai | The same from onnxruntime-genai, with GroupQueryAttention | input_ids, attention_mask |
| gpt2 | GPT-2: learned positions that follow the cache's length | input_ids, attention_mask |
| whisper | Whisper's decoder. The encoder's keys and values are the last inputs | input_ids |

The first three have the same weights for the same seed, and so compute the same.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from support import vendors
from support.small_models import port

STYLES = ("exported", "opset23", "genai", "gpt2", "whisper")
ENCODER_STEPS = 6


@dataclass
class Sizes:
    layers: int = 2
    heads: int = 4
    kv_heads: int = 2  # gpt2 and whisper have as many as `heads`
    head_size: int = 16
    hidden: int = 96  # of the feed-forward layers
    vocabulary: int = 64
    positions: int = 128

    @property
    def width(self):
        return self.heads * self.head_size


class _Graph:
    """`g.Add(x, y)` appends a node and returns its output's name. Arrays and numbers become constants."""

    def __init__(self, seed):
        self.nodes, self.constants, self.random = [], [], np.random.default_rng(seed)

    def constant(self, value):
        value = np.asarray(value)
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value.astype("f") if value.dtype.kind == "f" else value, name))
        return name

    def __getattr__(self, op):
        def append(*inputs, outputs=None, **attributes):
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            name = f"{op}_{len(self.nodes)}"
            outputs = [f"{name}_{i}" if x is None else x for i, x in enumerate(outputs or [None])]
            self.nodes.append(helper.make_node(op, names, outputs, name=name, **attributes))
            return outputs[0] if len(outputs) == 1 else outputs

        return append

    def dense(self, x, rows, columns):
        return self.MatMul(x, self.random.standard_normal((rows, columns)) / np.sqrt(rows))

    def size(self, x, axis):
        return self.Gather(self.Shape(x), axis)


class _Decoder:
    def __init__(self, style, sizes, seed):
        self.g, self.style, self.sizes = _Graph(seed), style, sizes
        self.is_llama = style in STYLES[:3]
        self.kv_heads = sizes.kv_heads if self.is_llama else sizes.heads
        frequencies = 100.0 ** -np.linspace(0, 1, sizes.head_size // 2, endpoint=False)
        angles = np.arange(sizes.positions)[:, None] * frequencies
        g = self.g
        if style == "genai":
            self.lengths = g.Cast(g.Sub(g.ReduceSum("attention_mask", [1], keepdims=0), 1), to=TensorProto.INT32)
            self.total = g.Cast(g.size("attention_mask", 1), to=TensorProto.INT32)
        else:
            past = g.size("past_key_values.0.key", 2)
            total = g.Add(past, g.size("input_ids", 1))
            self.places = g.Range(past, total, 1)
            self.mask = self.causal_mask(total)
        if style == "exported":
            turns = g.Mul(g.Cast(g.Unsqueeze("position_ids", [1, 3]), to=TensorProto.FLOAT), frequencies)
            turns = g.Concat(turns, turns, axis=-1)
            self.cos, self.sin = g.Cos(turns), g.Sin(turns)
        elif self.is_llama:
            self.cos, self.sin = g.constant(np.cos(angles)), g.constant(np.sin(angles))

    def causal_mask(self, total):
        g = self.g
        visible = g.LessOrEqual(g.Range(0, total, 1), g.Unsqueeze(self.places, [1]))
        if self.style != "whisper":
            visible = g.And(visible, g.Cast(g.Unsqueeze("attention_mask", [1, 2]), to=TensorProto.BOOL))
        return g.Where(visible, 0.0, np.finfo(np.float32).min)

    def norm(self, x):
        g, gain = self.g, 1 + self.g.random.standard_normal(self.sizes.width) / 8
        if self.style == "exported":
            return g.Mul(gain, g.Mul(x, g.Div(1.0, g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), 1e-5)))))
        op = {"opset23": g.RMSNormalization, "genai": g.SimplifiedLayerNormalization}.get(self.style)
        return (op or g.LayerNormalization)(x, gain, axis=-1, epsilon=1e-5)

    def add_and_norm(self, x, branch):
        """Returns the sum, and the sum normalized."""
        g = self.g
        if self.style != "genai":
            total = g.Add(x, branch)
            return total, self.norm(total)
        gain = 1 + g.random.standard_normal(self.sizes.width) / 8
        options = {"outputs": [None, "", "", None], "domain": "com.microsoft", "epsilon": 1e-5}
        normal, _, _, total = g.SkipSimplifiedLayerNormalization(x, branch, gain, **options)
        return total, normal

    def by_head(self, x, heads):
        return self.g.Transpose(self.g.Reshape(x, [0, 0, heads, self.sizes.head_size]), perm=[0, 2, 1, 3])

    def joined(self, x):
        return self.g.Reshape(self.g.Transpose(x, perm=[0, 2, 1, 3]), [0, 0, self.sizes.width])

    def rotated(self, x):
        g, half = self.g, self.sizes.head_size // 2
        if self.style == "opset23":
            return g.RotaryEmbedding(x, self.cos, self.sin, "position_ids")
        turned = g.Concat(g.Neg(g.Slice(x, [half], [2 * half], [3])), g.Slice(x, [0], [half], [3]), axis=-1)
        return g.Add(g.Mul(x, self.cos), g.Mul(turned, self.sin))

    def repeated(self, x):
        g, groups = self.g, self.sizes.heads // self.kv_heads
        if groups == 1:
            return x
        shape = g.Concat(g.Shape(x, end=1), [self.sizes.heads], g.Shape(x, start=2), axis=0)
        return g.Reshape(g.Expand(g.Unsqueeze(x, [2]), [1, 1, groups, 1, 1]), shape)

    def attend(self, query, key, value, mask=None):
        g = self.g
        scores = g.Mul(g.MatMul(query, g.Transpose(self.repeated(key), perm=[0, 1, 3, 2])), self.sizes.head_size**-0.5)
        return self.joined(g.MatMul(g.Softmax(g.Add(scores, mask) if mask else scores, axis=-1), self.repeated(value)))

    def self_attention(self, x, layer):
        g, sizes = self.g, self.sizes
        past = [f"past_key_values.{layer}.{part}" for part in ("key", "value")]
        present = [f"present.{layer}.{part}" for part in ("key", "value")]
        counts = sizes.heads, self.kv_heads, self.kv_heads
        parts = [g.dense(x, sizes.width, heads * sizes.head_size) for heads in counts]
        if self.style == "genai":
            options = {"num_heads": sizes.heads, "kv_num_heads": self.kv_heads, "do_rotary": 1}
            operands = *parts, *past, self.lengths, self.total, self.cos, self.sin
            return g.GroupQueryAttention(*operands, outputs=[None, *present], domain="com.microsoft", **options)[0]
        query, key, value = map(self.by_head, parts, counts)
        if self.is_llama:
            query, key = self.rotated(query), self.rotated(key)
        if self.style == "opset23":
            return self.joined(g.Attention(query, key, value, self.mask, *past, outputs=[None, *present])[0])
        key = g.Concat(past[0], key, axis=2, outputs=present[:1])
        return self.attend(query, key, g.Concat(past[1], value, axis=2, outputs=present[1:]), self.mask)

    def feed_forward(self, x):
        g, sizes = self.g, self.sizes
        gate = g.dense(x, sizes.width, sizes.hidden)
        inner = g.Mul(gate, g.Sigmoid(gate))
        if self.is_llama:
            inner = g.Mul(inner, g.dense(x, sizes.width, sizes.hidden))
        return g.dense(inner, sizes.hidden, sizes.width)

    def build(self, tied):
        g, sizes = self.g, self.sizes
        table = g.constant(g.random.standard_normal((sizes.vocabulary, sizes.width)) / 4)
        x = g.Gather(table, "input_ids")
        if not self.is_llama:
            x = g.Add(x, g.Gather(g.random.standard_normal((sizes.positions, sizes.width)) / 4, self.places))
        normal = self.norm(x)
        for layer in range(sizes.layers):
            x, normal = self.add_and_norm(x, g.dense(self.self_attention(normal, layer), sizes.width, sizes.width))
            if self.style == "whisper":
                query = self.by_head(g.dense(normal, sizes.width, sizes.width), sizes.heads)
                x, normal = self.add_and_norm(x, self.attend(query, f"encoder.{layer}.key", f"encoder.{layer}.value"))
            x, normal = self.add_and_norm(x, self.feed_forward(normal))
        head = g.Transpose(table) if tied else g.random.standard_normal((sizes.width, sizes.vocabulary)) / 4
        g.MatMul(normal, head, outputs=["logits"])

    def ports(self, batch):
        def caches(prefix, length):
            shape = [batch, self.kv_heads, length, self.sizes.head_size]
            return [port(f"{prefix}.{i}.{x}", shape) for i in range(self.sizes.layers) for x in ("key", "value")]

        inputs = [port("input_ids", [batch, "sequence_length"], np.int64)]
        if self.style != "whisper":
            inputs.append(port("attention_mask", [batch, "total_sequence_length"], np.int64))
        if self.style in ("exported", "opset23"):
            inputs.append(port("position_ids", [batch, "sequence_length"], np.int64))
        inputs += caches("past_key_values", "past_sequence_length")
        if self.style == "whisper":
            inputs += caches("encoder", ENCODER_STEPS)
        logits = port("logits", [batch, "sequence_length", self.sizes.vocabulary])
        return inputs, [logits, *caches("present", "total_sequence_length")]


def tiny_decoder(path, style="exported", seed=0, batch="batch_size", tied=False, **sizes):
    """Writes the model and returns `path`. `sizes` are those of Sizes; `batch` is a number or a label."""
    decoder = _Decoder(style, Sizes(**sizes), seed)
    decoder.build(tied)
    graph = helper.make_graph(decoder.g.nodes, "decoder", *decoder.ports(batch), decoder.g.constants)
    opsets = [helper.make_opsetid("", 23 if style == "opset23" else 18)]
    opsets += [helper.make_opsetid("com.microsoft", 1)] if style == "genai" else []
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=11 if style == "opset23" else 10), path)
    return path


def first_inputs(source, tokens):
    """The inputs of a first call of the ONNX decoder `source`, by name. `tokens` has a row for each sequence."""
    tokens = np.array(tokens, np.int64, ndmin=2)
    known = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
    known["position_ids"] = np.broadcast_to(np.arange(tokens.shape[1]), tokens.shape).copy()
    random = np.random.default_rng(0)
    inputs = {}
    for each in onnx.load(source, load_external_data=False).graph.input:
        shape = [len(tokens), *(size.dim_value for size in each.type.tensor_type.shape.dim[1:])]
        inputs[each.name] = known[each.name] if each.name in known else random.standard_normal(shape, np.float32)
    return inputs


def next_inputs(inputs, tokens, caches):
    """The inputs of the call after that of `inputs`, which gave `caches`."""
    tokens = np.array(tokens, np.int64, ndmin=2)
    inputs = inputs | {"input_ids": tokens}
    if "attention_mask" in inputs:
        inputs["attention_mask"] = np.concatenate([inputs["attention_mask"], np.ones_like(tokens)], 1)
    if "position_ids" in inputs:
        inputs["position_ids"] = inputs["position_ids"][:, -1:] + 1 + np.arange(tokens.shape[1])
    return inputs | dict(zip([name for name in inputs if name.startswith("past")], caches, strict=False))


def generate(path, source, prompt, count, **options):
    """Greedy decoding on the vendor's runtime, for a `path` with the ports of `source`. Returns each step's logits."""
    runtime = vendors.load(path, **options)
    inputs = first_inputs(source, prompt)
    steps = []
    for _ in range(count):
        logits, *caches = runtime(list(inputs.values()))
        steps.append(logits[:, -1])
        inputs = next_inputs(inputs, logits[:, -1:].argmax(-1), caches)
    return np.stack(steps, 1)


def _entry_point(path, name):
    """A function from the inputs by name to the outputs in order, and the inputs' shapes by name."""
    if path.suffix == ".tflite":
        runner = vendors.load(path).interpreter.get_signature_runner(name)
        order = sorted(runner.get_output_details(), key=lambda x: (x != "logits", len(x.replace("value", "key")), x))
        shapes = {name: tuple(each["shape_signature"]) for name, each in runner.get_input_details().items()}
        return lambda inputs: list(map(runner(**inputs).get, order)), shapes
    runtime = vendors.load(path if name == "decode" else path.with_suffix(f".{name}{path.suffix}"))
    if path.suffix == ".onnx":
        shapes = {each.name: tuple(each.shape) for each in runtime.session.get_inputs()}
    else:
        shapes = {each.any_name: tuple(each.shape) for each in runtime.model.inputs}
    return lambda inputs: runtime([inputs[name] for name in shapes]), shapes


def generate_with_fixed_cache(path, source, prompt, count):
    """As `generate`, for what --kv-cache N made of `source`. The prompt goes through prefill, in padded pieces."""
    inputs = first_inputs(source, prompt)
    caches = [name for name in inputs if name.startswith("past") and inputs[name].size == 0]
    entry_points = {name: _entry_point(path, name) for name in ("prefill", "decode")}
    inputs |= {name: np.zeros(entry_points["decode"][1][name], np.float32) for name in caches}

    def call(entry_point, tokens, start):
        run, shapes = entry_points[entry_point]
        steps = shapes["input_ids"][1]
        inputs["input_ids"] = np.int64([[*tokens, *[1] * (steps - len(tokens))]])
        inputs["position_ids"] = np.arange(start, start + steps)[None]
        inputs["attention_mask"] = np.int64([np.arange(shapes[caches[0]][2]) < start + steps])
        inputs["cache_position"] = np.int32([start])
        logits, *after = run({name: inputs[name] for name in shapes})
        inputs.update(zip(caches, after, strict=True))
        return logits[:, len(tokens) - 1]

    piece = entry_points["prefill"][1]["input_ids"][1]
    steps = [call("prefill", prompt[start : start + piece], start) for start in range(0, len(prompt), piece)][-1:]
    while len(steps) < count:
        steps.append(call("decode", steps[-1].argmax(-1), len(prompt) + len(steps) - 1))
    return np.stack(steps, 1)
