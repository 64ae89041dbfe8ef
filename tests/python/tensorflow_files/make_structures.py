"""make_structures.py FOLDER: saves models with conditions, loops, lists and variables, and what TensorFlow computes.

It runs in a Python that has TensorFlow. Each model gets a folder, with model.pb or saved_model, and calls.npz.
"""

import os
import shutil
import sys
from pathlib import Path

os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="3", TF_USE_LEGACY_KERAS="1")

import numpy as np
import tensorflow as tf
import tf_keras
from google.protobuf import text_format
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.saved_model.loader_impl import parse_saved_model

tf1 = tf.compat.v1
FOLDER = Path(sys.argv[1])
RANDOM = np.random.default_rng(0)
SHAPE = [None, 4]


def noise(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


INPUTS = [noise(3, 4) + 1, noise(5, 4) - 1, noise(1, 4) + 1]
WEIGHTS = noise(4, 4) / 2


def condition(x):
    return tf.cond(tf.reduce_sum(x) > 0, lambda: (x @ WEIGHTS, x + 1), lambda: (tf.tanh(x), x))


def nested_conditions(x):
    positive = tf.reduce_sum(x) > 0
    first = tf.cond(positive, lambda: tf.cond(tf.shape(x)[0] > 2, lambda: x * 2, lambda: x[:1]), lambda: -x)
    return [tf.cond(positive, lambda: first + 1, lambda: tf.cond(positive, lambda: first, lambda: first * 3))]


def assertion(x):
    with tf.control_dependencies([tf.debugging.assert_less(x, 100.0)]):
        return [x * 2]


def counted_loop(x):
    return tf.while_loop(lambda i, y: i < 5, lambda i, y: (i + 1, tf.tanh(y @ WEIGHTS + x)), (2, x))


def loop_that_never_runs(x):
    return tf.while_loop(lambda i, y: i < tf.shape(x)[0] - 3, lambda i, y: (i + 1, y * 2), (0, x))


def loop_until_large(x):
    return tf.while_loop(lambda n, y: tf.reduce_max(tf.abs(y)) < 50, lambda n, y: (n + 2, y * 1.7), (0, x))


def growing_tensor(x):
    shapes = (tf.TensorShape([]), tf.TensorShape(SHAPE))
    return tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.concat([y, x + y[:1]], 0)), (0, x), shapes)


def condition_in_loop(x):
    def step(i, y):
        return i + 1, tf.cond(i % 2 > 0, lambda: y + x, lambda: y @ WEIGHTS)

    return tf.while_loop(lambda i, y: i < 4, step, (0, x))[1:]


def loop_in_condition(x):
    return [tf.cond(tf.reduce_sum(x) > 0, lambda: counted_loop(x)[1], lambda: x)]


def nested_loops(x):
    return [tf.map_fn(lambda row: tf.scan(lambda total, each: total * 0.5 + each, row), x)]


def mapped_once(x):
    return [tf.map_fn(lambda row: row * 2, tf.reshape(x[0], [1, 4]))]


def backward_scan(x):
    return [tf.scan(lambda total, row: tf.tanh(total + row), x, reverse=True)]


def array_read_back(x):
    def step(i, array):
        return i + 1, array.write(i, array.read(i - 1) + x[0])

    start = tf.TensorArray(tf.float32, 4, clear_after_read=False).write(0, x[-1])
    return [tf.while_loop(lambda i, _: i < 4, step, (1, start))[1].stack()]


def growing_array(x):
    def step(i, y, array):
        return i + 1, y * 2, array.write(i, y)

    start = (0, tf.reduce_sum(tf.abs(x), 0), tf.TensorArray(tf.float32, 0, dynamic_size=True))
    array = tf.while_loop(lambda i, y, _: tf.reduce_max(y) < 60, step, start)[2]
    return [array.stack(), array.size()]


def partly_written_array(x):
    start = (0, tf.TensorArray(tf.float32, 5, element_shape=[4]))
    return [tf.while_loop(lambda i, _: i < 3, lambda i, array: (i + 1, array.write(i, x[0] + 1)), start)[1].stack()]


def ragged_array(x):
    start = (0, tf.TensorArray(tf.float32, 3, infer_shape=False, element_shape=SHAPE))
    return [tf.while_loop(lambda i, _: i < 3, lambda i, array: (i + 1, array.write(i, x[: i + 1])), start)[1].concat()]


def scattered_array(x):
    array = tf.TensorArray(tf.float32, 4, clear_after_read=False).scatter([2, 0, 3, 1], tf.transpose(x))
    return [array.gather([3, 2]), array.read(1)]


def padded_detections(x):
    """As the Object Detection API filters each picture's boxes, and then pads or clips them to a fixed number."""

    def fixed(found):
        count = tf.shape(found)[0]
        padding = tf.zeros(tf.concat([[tf.maximum(3 - count, 0)], tf.shape(found)[1:]], 0))
        return tf.cond(count > 3, lambda: tf.gather(found, tf.range(3)), lambda: tf.concat([found, padding], 0))

    def detect(scores):
        boxes = tf.constant([[0, 0, 1, 1], [0, 0, 1, 1.1], [2, 2, 3, 3], [4, 4, 5, 5]])
        likely = tf.reshape(tf.where(scores > -1), [-1])
        boxes, scores = tf.gather(boxes, likely), tf.gather(scores, likely)
        kept = tf.image.non_max_suppression(boxes, scores, tf.minimum(4, tf.shape(boxes)[0]), 0.5)
        with tf.control_dependencies([tf.Assert(tf.size(kept) <= 4, ["too many"])]):
            ordered = tf.math.top_k(tf.gather(scores, kept), tf.size(kept))[0]
        return fixed(tf.gather(boxes, kept)), fixed(ordered), tf.size(kept)

    return tf.map_fn(detect, x, fn_output_signature=(tf.float32, tf.float32, tf.int32))


def sequences_with_lengths(x):
    cells = [tf1.nn.rnn_cell.LSTMCell(3), tf1.nn.rnn_cell.GRUCell(2)]
    lengths = tf.range(tf.shape(x)[0]) % 3 + 1
    outputs, states = tf1.nn.bidirectional_dynamic_rnn(*cells, x[..., None], lengths, dtype=tf.float32)
    return tf.nest.flatten([outputs, states])


def dropout_that_keeps_all(x):
    return [tf.nn.dropout(x, tf1.placeholder_with_default(0.0, []))]


def case(x):
    return [tf.switch_case(tf.shape(x)[0] - 2, [lambda: x + 1, lambda: x * 2, lambda: -x])]


def several_outputs(x):
    values, indices = tf.math.top_k(x, 2)
    return [indices, values, tf.split(x, 2, 1)[1]]


EVERYWHERE = [
    *(condition, nested_conditions, assertion, counted_loop, loop_that_never_runs, loop_until_large, growing_tensor),
    *(condition_in_loop, loop_in_condition, nested_loops, mapped_once, backward_scan, array_read_back, growing_array),
    *(partly_written_array, ragged_array, scattered_array, padded_detections),
]


def save_calls(name, run, inputs=INPUTS):
    arrays = {}
    for call, x in enumerate(inputs):
        arrays[f"input_{call}"] = x
        arrays.update({f"output_{call}_{i}": np.asarray(y) for i, y in enumerate(run(x))})
    (FOLDER / name).mkdir(parents=True, exist_ok=True)
    np.savez(FOLDER / name / "calls.npz", **arrays)
    return FOLDER / name


def save_frozen_v1(build, as_text=False):
    with tf.Graph().as_default() as graph, tf1.Session() as session:
        tf1.set_random_seed(0)
        x = tf1.placeholder(tf.float32, SHAPE, "x")
        outputs = [tf.identity(y, f"y{i}") for i, y in enumerate(build(x))]
        session.run(tf1.global_variables_initializer())
        folder = save_calls(
            f"{'text' if as_text else 'v1'}_{build.__name__}", lambda value: session.run(outputs, {x: value})
        )
        names = [y.op.name for y in outputs]
        needed = tf1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), names)
        tf.io.write_graph(needed, str(folder), "model.pb", as_text=as_text)


def save_variables_v1(name, use_resource):
    with tf.Graph().as_default(), tf1.Session() as session:
        x = tf1.placeholder(tf.float32, SHAPE, "x")
        weights = tf1.get_variable("weights", initializer=WEIGHTS, use_resource=use_resource)
        y = tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, tf.tanh(y @ weights)), (0, x))[1]
        training = tf1.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(y))
        session.run(tf1.global_variables_initializer())
        session.run(training, {x: INPUTS[0]})
        folder = save_calls(name, lambda value: [session.run(y, {x: value})])
        tf1.saved_model.simple_save(session, str(folder / "saved_model"), {"x": x}, {"y": y})


def save_v2(name, build, owner=None, shape=SHAPE, inputs=INPUTS):
    @tf.function(input_signature=[tf.TensorSpec(shape, name="x")], autograph=False)
    def serve(x):
        return {f"y{i}": y for i, y in enumerate(tf.function(build, autograph=False)(x))}

    tf.saved_model.save(owner or tf.Module(), str(FOLDER / name / "saved_model"), serve)
    save_calls(name, lambda x: [y for _, y in sorted(serve(x).items())], inputs)
    return serve.get_concrete_function()


def save_frozen_v2(name, function, lowers, inputs=INPUTS):
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=lowers)
    folder = save_calls(name, lambda x: frozen(tf.constant(x)), inputs)
    graph = frozen.graph.as_graph_def()
    (folder / "model.pb").write_bytes(graph.SerializeToString())
    (folder / "outputs.txt").write_text(",".join(y.op.name for y in frozen.outputs))


def save_as_text(name, copy):
    folder = shutil.copytree(FOLDER / name, FOLDER / copy) / "saved_model"
    (folder / "saved_model.pbtxt").write_text(text_format.MessageToString(parse_saved_model(str(folder))))
    (folder / "saved_model.pb").unlink()


def save_state():
    owner = tf.Module()
    owner.total, owner.calls = tf.Variable(noise(4)), tf.Variable(7)

    def accumulate(x):
        before = owner.total + 0
        owner.total.assign_add(tf.reduce_sum(x, 0))
        owner.calls.assign_sub(1)
        owner.total.assign(owner.total * 0.5)
        return [before, owner.total + 0, owner.calls + 0]

    save_v2("v2_state", accumulate, owner)


def save_recurrent_layers():
    layers = tf_keras.layers
    stacks = {
        "lstm": [layers.Bidirectional(layers.LSTM(3, return_sequences=True)), layers.GRU(2)],
        "masked": [layers.Masking(), layers.LSTM(3, return_sequences=True), layers.SimpleRNN(2)],
    }
    inputs = [noise(2, 5, 4), noise(1, 3, 4)]
    inputs[0][0, 3:] = 0
    for name, stack in stacks.items():
        model = tf_keras.Sequential([tf_keras.Input([None, 4]), *stack])
        function = save_v2(f"v2_{name}", lambda x, model=model: [model(x)], model, [None, None, 4], inputs)
        save_frozen_v2(f"frozen_{name}", function, False, inputs)
        save_frozen_v2(f"lowered_{name}", function, True, inputs)


tf_keras.utils.set_random_seed(0)
for each in [*EVERYWHERE, case, several_outputs]:
    save_v2(f"v2_{each.__name__}", each)
save_state()
save_recurrent_layers()
tf1.disable_control_flow_v2()
for each in [*EVERYWHERE, dropout_that_keeps_all, sequences_with_lengths]:
    save_frozen_v1(each)
save_variables_v1("v1_reference_variables", False)
save_variables_v1("v1_resource_variables", True)
save_frozen_v1(condition_in_loop, as_text=True)
save_as_text("v1_reference_variables", "text_variables")
save_as_text("v2_masked", "text_functions")
