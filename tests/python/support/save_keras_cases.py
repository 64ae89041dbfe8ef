"""Run with a Python that has Keras: python -m support.save_keras_cases FOLDER NAME...

Saves each named case or application with seeded weights, and its inputs and Keras's outputs as NAME.npz.
"""

import sys
import traceback
import zlib
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

from support.keras_cases import APPLICATIONS, CASES, ONLY_ARCHIVED

BATCH = 3


class Maker:
    """What a case builds its model with."""

    def __init__(self, name, version):
        self.rng = np.random.default_rng(zlib.crc32(name.encode()))
        self.version = version
        self.keras = keras if version == 3 else tf_keras
        self.layers = self.keras.layers
        self.tensorflow = tf
        self.inputs, self.arrays = [], []

    def size(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def sizes(self, count, low, high):
        return tuple(self.size(low, high) for _ in range(count))

    def choice(self, *options):
        return options[self.size(0, len(options) - 1)]

    def coin(self):
        return self.choice(False, True)

    def feed(self, array, is_free=False):
        self.arrays.append(array)
        shape = (None, *array.shape[2:]) if is_free else array.shape[1:]
        self.inputs.append(self.keras.Input(shape, dtype=array.dtype.name))
        return self.inputs[-1]

    def input(self, *shape, scale=1):
        return self.feed(self.rng.normal(0, scale, (BATCH, *shape)).astype("float32"))

    def tokens(self, *shape, first=None, is_free=False):
        """A third are 0, which masks them. `first` fixes the first token, and makes the second one 2."""
        array = self.rng.integers(0, 3, (BATCH, *shape), dtype="int32")
        if first is not None:
            array[:, 0], array[:, 1] = first, 2
        return self.feed(array, is_free)


def seed_weights(model, rng):
    for weight in model.weights:
        values = rng.normal(0, 0.5, weight.shape)
        weight.assign(tf.cast(np.abs(values) + 0.5 if "variance" in weight.name else values, weight.dtype))
    for layer in model.layers:
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()


def save_answers(path, model, arrays):
    outputs = tf.nest.flatten(model(arrays if len(arrays) > 1 else arrays[0], training=False))
    named = {f"input_{i}": x for i, x in enumerate(arrays)} | {f"output_{i}": y for i, y in enumerate(outputs)}
    np.savez(path.with_suffix(".npz"), **named)


def save_case(path):
    version, build, variant = CASES[path.name]
    m = Maker(path.name, version)
    made = build(m, *variant)
    model = made if isinstance(made, m.keras.Model) else m.keras.Model(m.inputs, tf.nest.flatten(made))
    seed_weights(model, m.rng)
    save_answers(path, model, m.arrays)
    model.save(path.with_suffix(".keras"))
    if path.name not in ONLY_ARCHIVED:
        model.save(path.with_suffix(".h5"))


def save_application(path):
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    shape = (APPLICATIONS[path.name],) * 2 + (3,)
    build = getattr(keras.applications, path.name)
    model = build(weights=None, input_shape=shape, classes=10, classifier_activation=None)
    pictures = rng.uniform(0, 255, (8, *shape)).astype("float32")
    # With its initial statistics a deep network gives nearly the same for every input, and would hide mistakes.
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for layer in norms:
        layer.momentum = 0.0
    if norms:
        model(pictures, training=True)
    for weight in model.weights:
        if "layer_scale" in weight.path:
            weight.assign(rng.uniform(0.1, 0.5, weight.shape))
        elif weight.name in ("bias", "beta"):
            weight.assign(rng.normal(0, 0.1, weight.shape))
        elif weight.name == "moving_variance":
            weight.assign(weight * rng.uniform(1, 1.5, weight.shape).astype("float32"))
    save_answers(path, model, [pictures[:2]])
    model.save(path.with_suffix(".keras"))


if __name__ == "__main__":
    for name in sys.argv[2:]:
        try:
            (save_application if name in APPLICATIONS else save_case)(Path(sys.argv[1]) / name)
        except Exception:  # the test of this case fails for want of its files
            print(name, traceback.format_exc(), file=sys.stderr)
