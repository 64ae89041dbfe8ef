"""Runs under TensorFlow's Python: writes a frozen graph, inputs and TensorFlow's outputs for each case and seed.

Usage: python -m tensorflow_ops.make_references FOLDER [CASE...]
"""

import os
import sys
import zlib
from pathlib import Path

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import meta_graph
from tensorflow_ops.cases import CASES, SEEDS


class Draw:
    """Seeded choices for one graph. With an odd seed, its inputs have dynamic sizes."""

    def __init__(self, name, seed):
        self.tf, self.raw, self.seed, self.feeds = tf, tf.raw_ops, seed, {}
        self.replacement = None
        self.reference = None  # what gives the expected values, where TensorFlow cannot run the graph itself
        self.random = np.random.default_rng([zlib.crc32(name.encode()), seed])

    def between(self, low, high, count=None):
        return self.random.integers(low, high + 1, count).tolist()

    def pick(self, *options):
        return options[self.between(0, len(options) - 1)]

    def in_turn(self, *options):
        """As pick, but the seeds go through all the options."""
        return options[self.seed // 2 % len(options)]

    def flag(self):
        return self.pick(False, True)

    def shape(self, lowest_rank=1, highest_rank=4):
        return self.between(2, 5, self.between(lowest_rank, highest_rank))

    def array(self, shape, low=-2, high=2, dtype="float32"):
        if dtype == "bool":
            return self.random.random(shape) < 0.5
        values = self.random.uniform(low, high, shape) if "float" in dtype else self.between(low, high, shape)
        return np.asarray(values, dtype)

    def feed(self, array, fixed=()):
        """An input with these values. The axes in `fixed` are never dynamic."""
        array = np.asarray(array)
        fixed = range(array.ndim) if fixed == "all" or self.seed % 2 == 0 else [axis % array.ndim for axis in fixed]
        shape = [size if axis in fixed else None for axis, size in enumerate(array.shape)]
        port = tf.compat.v1.placeholder(array.dtype, shape, f"input_{len(self.feeds)}")
        self.feeds[port] = array
        return port

    def input(self, shape, low=-2, high=2, dtype="float32", fixed=()):
        return self.feed(self.array(shape, low, high, dtype), fixed)

    def stand_in(self, op, operands, output_count, **attributes):
        """The outputs of an op that this TensorFlow cannot build. The file gets that op in the stand-in's place."""
        node = tf.compat.v1.NodeDef(name="stand_in", op=op, input=[tf.convert_to_tensor(x).name for x in operands])
        for name, value in attributes.items():
            setattr(node.attr[name], {bool: "b", int: "i", float: "f"}[type(value)], value)
        self.replacement = node
        return tf.identity_n([*operands, 0.0], "stand_in")[:output_count]


def write_case(folder, name, seed):
    draw = Draw(name, seed)
    with tf.Graph().as_default() as graph:
        results = [tf.identity(x, f"output_{i}") for i, x in enumerate(tf.nest.flatten(CASES[name](draw)))]
    whole = graph.as_graph_def()
    if draw.replacement:
        next(node for node in whole.node if node.name == "stand_in").CopyFrom(draw.replacement)
    stored = tf.compat.v1.graph_util.extract_sub_graph(whole, [x.op.name for x in [*results, *draw.feeds]])
    assert name.split()[0] in {node.op for node in stored.node}, f"the case {name} lacks its op"
    if seed % 4 >= 2:
        meta_graph.strip_graph_default_valued_attrs(wrapped := tf.compat.v1.MetaGraphDef(graph_def=stored))
        stored = wrapped.graph_def

    options = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    options.graph_options.rewrite_options.disable_meta_optimizer = True
    options.graph_options.place_pruned_graph = True  # some graphs have nodes with no CPU kernel
    with tf.compat.v1.Session(graph=graph, config=options) as session:
        expected = session.run(draw.reference or results, draw.feeds)

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.pb").write_bytes(stored.SerializeToString())
    np.savez(folder / "inputs.npz", **{port.op.name: array for port, array in draw.feeds.items()})
    np.savez(folder / "expected.npz", *expected)


if __name__ == "__main__":
    for case in sys.argv[2:] or CASES:
        for each_seed in SEEDS:
            write_case(Path(sys.argv[1]) / case / str(each_seed), case, each_seed)
