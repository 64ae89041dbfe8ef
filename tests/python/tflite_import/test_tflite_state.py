"""Recurrent layers, variables and control flow against LiteRT."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.cli import CORPUS, needs_corpus
from support.tflite_importing import check, check_calls, randoms, sample
from support.tflite_models import Activation, Graph, save

few = settings(max_examples=3)
BATCH, INPUTS, CELLS = 2, 3, 4


def check_three_calls(graphs, shape, random, **closeness):
    with tempfile.TemporaryDirectory() as folder:
        source = save(Path(folder) / "model.tflite", *graphs)
        check_calls(source, [[sample(random, shape)] for _ in range(3)], **closeness)


def weights(graph, random, *shape, hybrid=False):
    if hybrid:
        return graph.constant(random.integers(-127, 128, shape).astype(np.int8), (random.uniform(0.004, 0.008), 0))
    return graph.constant(sample(random, shape) / 2)


def lstm_operands(graph, random, features):
    """The 17 weights of one direction, and its two states."""
    hybrid = "hybrid" in features
    outputs = 5 if "projection" in features else CELLS

    def gates(*shape, count=4, hybrid=hybrid):
        made = [weights(graph, random, *shape, hybrid=hybrid) for _ in range(count)]
        return [-1, *made[1:]] if "coupled" in features else made

    operands = gates(CELLS, INPUTS) + gates(CELLS, outputs)
    operands += gates(CELLS, count=3) if "peepholes" in features else [-1] * 3
    operands += gates(CELLS, hybrid=False)
    projection = [weights(graph, random, outputs, CELLS, hybrid=hybrid), weights(graph, random, outputs)]
    operands += projection if "projection" in features else [-1, -1]
    norms = gates(CELLS, hybrid=False) if "norm" in features else []
    return operands, [graph.variable(np.float32, [BATCH, size]) for size in (outputs, CELLS)], norms


def sequence_shape(steps, time_major):
    return [steps, BATCH, INPUTS] if time_major else [BATCH, steps, INPUTS]


@pytest.mark.parametrize("features", ["", "clip", "coupled peepholes", "projection clip", "norm peepholes", "hybrid"])
@few
@given(st.sampled_from([1, 3, 7]), st.booleans(), randoms)
def test_sequence_lstm(features, steps, time_major, random):
    graph = Graph()
    x = graph.input(np.float32, sequence_shape(steps, time_major))
    operands, states, norms = lstm_operands(graph, random, features)
    clip = 0.4 if "clip" in features else 0.0
    fields = {"fusedActivationFunction": Activation.TANH, "timeMajor": time_major, "cellClip": clip, "projClip": clip}
    options = ("UnidirectionalSequenceLSTM", fields)
    graph.output(graph.op("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *operands, *states, *norms], np.float32, options=options))
    check_three_calls(
        [graph], sequence_shape(steps, time_major), random, tolerance=0.04 if "hybrid" in features else 1e-4
    )


@few
@given(st.sampled_from([0.0, 10.0]), st.booleans(), st.booleans(), randoms)
def test_bidirectional_lstm(clip, merge, time_major, random):
    assume(time_major or not merge)  # else LiteRT reads the second batch entry's state from beyond the tensor
    graph = Graph()
    x = graph.input(np.float32, sequence_shape(6, time_major))
    (forward, forward_states, _), (backward, backward_states, _) = (lstm_operands(graph, random, "") for _ in range(2))
    operands = [x, *forward, *backward, *forward_states, *backward_states, *[-1] * 9]
    fields = {"fusedActivationFunction": Activation.TANH, "timeMajor": time_major, "cellClip": clip}
    options = ("BidirectionalSequenceLSTM", fields | {"mergeOutputs": merge})
    outputs = [graph.tensor(np.float32) for _ in range(1 if merge else 2)]
    graph.output(*graph.add("BIDIRECTIONAL_SEQUENCE_LSTM", operands, outputs, options))
    check_three_calls([graph], sequence_shape(6, time_major), random)


@few
@given(st.sampled_from([Activation.TANH, Activation.RELU]), st.booleans(), randoms)
def test_sequence_rnn(activation, time_major, random):
    graph = Graph()
    x = graph.input(np.float32, sequence_shape(6, time_major))

    def direction():
        made = [weights(graph, random, *shape) for shape in ([CELLS, INPUTS], [CELLS, CELLS], [CELLS])]
        return [*made, graph.variable(np.float32, [BATCH, CELLS])]

    fields = {"fusedActivationFunction": activation, "timeMajor": time_major}
    graph.output(
        graph.op("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *direction()], np.float32, options=("SequenceRNN", fields))
    )
    options = ("BidirectionalSequenceRNN", fields | {"mergeOutputs": True})
    operands = [x, *direction(), *direction(), -1, -1, -1]
    graph.output(graph.op("BIDIRECTIONAL_SEQUENCE_RNN", operands, np.float32, options=options))
    check_three_calls([graph], sequence_shape(6, time_major), random)


@few
@given(st.integers(1, 2), randoms)
def test_single_step_layers(rank, random):
    graph = Graph()
    x = graph.input(np.float32, [BATCH, INPUTS])
    operands, states, _ = lstm_operands(graph, random, "")
    fields = {"fusedActivationFunction": Activation.TANH}
    graph.output(graph.op("LSTM", [x, *operands, *states], np.float32, options=("LSTM", fields)))
    filters = [weights(graph, random, *shape) for shape in ([4, INPUTS], [4, 3], [4 // rank])]
    options = ("SVDF", {"rank": rank, "fusedActivationFunction": Activation.RELU})
    graph.output(graph.op("SVDF", [x, *filters, graph.variable(np.float32, [BATCH, 12])], np.float32, options=options))
    check_three_calls([graph], [BATCH, INPUTS], random)


@few
@given(randoms)
def test_resource_variable_that_does_not_start_at_zero(random):
    def handle(graph):
        return graph.op("VAR_HANDLE", [], "RESOURCE", options=("VarHandle", {"container": "", "sharedName": "sum"}))

    setup = Graph()
    setup.add("ASSIGN_VARIABLE", [handle(setup), setup.constant(sample(random, [2, 3]))], [])
    graph = Graph()
    x = graph.input(np.float32, [2, 3])
    graph.add("CALL_ONCE", [], [], ("CallOnce", {"initSubgraphIndex": 1}))
    variable = handle(graph)
    total = graph.op("ADD", [x, graph.op("READ_VARIABLE", [variable], np.float32, [2, 3])], np.float32, [2, 3])
    graph.add("ASSIGN_VARIABLE", [variable, total], [])
    graph.output(graph.op("NEG", [graph.op("READ_VARIABLE", [variable], np.float32, [2, 3])], np.float32, [2, 3]))
    check_three_calls([graph, setup], [2, 3], random)


@given(st.integers(-1, 5), st.integers(1, 2), randoms)
def test_while(limit, step, random):
    graph, condition, body = Graph(), Graph(), Graph()
    for each in (graph, condition, body):
        counter, end, x = each.input(np.int32, []), each.input(np.int32, []), each.input(np.float32, [3])
    condition.output(condition.op("LESS", [counter, end], np.bool_))
    body.output(body.op("ADD", [counter, body.constant(step)], np.int32), end, body.op("SIN", [x], np.float32, [3]))
    results = [graph.tensor(np.int32), graph.tensor(np.int32), graph.tensor(np.float32, [3])]
    graph.add("WHILE", graph.inputs, results, ("While", {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}))
    graph.output(results[0], results[2])
    check([graph, condition, body], [np.int32(1), np.int32(limit), sample(random, [3])], to=["onnx", "tflite"])


@pytest.mark.parametrize("taken", [False, True])
def test_if_and_composite(taken):
    graph, branches = Graph(), [Graph() for _ in range(3)]
    for branch, op in zip(branches, ("SIN", "COS", "EXP"), strict=True):
        branch.output(branch.op(op, [branch.input(np.float32, [3])], np.float32, [3]))
    operands = [graph.input(np.bool_, [1]), graph.input(np.float32, [3])]
    y = graph.op("IF", operands, np.float32, [3], options=("If", {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2}))
    fields = {"name": "example.exp", "decompositionSubgraphIndex": 3, "compositeAttributes": [0, 0, 0]}
    graph.output(graph.op("STABLEHLO_COMPOSITE", [y], np.float32, [3], options=("StableHLOComposite", fields)))
    check([graph, *branches], [np.array([taken]), np.float32([1, 2, 3])], to=["onnx", "tflite"])


@needs_corpus
@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("lstm_mnist_float", [1, 28, 28], np.float32),
        ("dtln_int8", [1, 1, 257], np.int8),
        ("wakeword_okay_nabu", [1, 3, 40], np.int8),
    ],
)
def test_real_models_match_over_three_calls(name, shape, dtype):
    random = np.random.default_rng(0)
    calls = [[sample(random, shape, dtype)] for _ in range(3)]
    check_calls(CORPUS / f"models/tflite/{name}.tflite", calls, steps=2)
