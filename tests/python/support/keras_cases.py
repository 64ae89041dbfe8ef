"""Small models that cover the layers and operations of Keras 2 and 3. They do not import Keras: `m` gives it to them.

A case returns the outputs of a model, or a whole model. Its sizes and settings come from a seeded generator.
"""

import numpy as np

CASES = {}
ONLY_ARCHIVED = {"keras3_augmentation"}  # Keras cannot save these as .h5
APPLICATIONS = {  # the smallest member of each family, and an input size
    "ConvNeXtTiny": 32,
    "DenseNet121": 32,
    "EfficientNetB0": 64,
    "EfficientNetV2B0": 64,
    "InceptionResNetV2": 75,
    "InceptionV3": 75,
    "MobileNet": 64,
    "MobileNetV2": 64,
    "MobileNetV3Small": 64,
    "NASNetMobile": 64,
    "ResNet50": 32,
    "ResNet50V2": 32,
    "VGG16": 32,
    "Xception": 71,
}


def case(*variants, versions=(2, 3)):
    def register(build):
        for version in versions:
            for variant in variants or [None]:
                name = f"keras{version}_{build.__name__}" + ("" if variant is None else f"_{variant}")
                CASES[name] = (version, build, () if variant is None else (variant,))
        return build

    return register


def window(m, rank):
    steps = {m.choice("strides", "dilation_rate"): (m.size(1, 3),) * rank}
    return {"kernel_size": m.sizes(rank, 1, 3), "padding": m.choice("same", "valid"), **steps}


@case(1, 2, 3)
def convolutions(m, rank):
    x = m.input(*m.sizes(rank, 7, 9), 4)
    conv = getattr(m.layers, f"Conv{rank}D")
    outputs = [conv(6, **window(m, rank), use_bias=m.coin(), activation="relu")(x) for _ in range(4)]
    if rank == 1:
        outputs.append(conv(3, 3, padding="causal", dilation_rate=2)(x))
    if rank == 2:
        outputs.append(conv(6, 3, groups=2)(x))
    for _ in range(3 if rank < 3 else 0):
        settings = {"depth_multiplier": m.size(1, 2), "use_bias": m.coin()}
        outputs.append(getattr(m.layers, f"DepthwiseConv{rank}D")(**window(m, rank), **settings)(x))
        outputs.append(getattr(m.layers, f"SeparableConv{rank}D")(5, **window(m, rank), **settings)(x))
    return outputs


@case(1, 2, 3)
def transposed_convolutions(m, rank):
    x = m.input(*m.sizes(rank, 3, 5), 3)
    conv = getattr(m.layers, f"Conv{rank}DTranspose")
    outputs = []
    for padding in ("same", "valid"):
        for kernel, stride in [(3, 2), (2, 2), (4, 2), (2, 3), (3, 1)]:
            outputs.append(conv(2, kernel, strides=stride, padding=padding, use_bias=m.coin())(x))
        outputs += [conv(2, 3, strides=2, padding=padding, output_padding=extra)(x) for extra in (0, 1)]
        if rank == 2 and m.version == 2:  # Keras 3 has no CPU kernel for it
            outputs.append(conv(2, 3, dilation_rate=2, padding=padding)(x))
    return outputs


@case(1, 2, 3)
def pools(m, rank):
    x = m.input(*m.sizes(rank, 6, 9), 3)
    outputs = []
    for kind in ("Max", "Average"):
        for padding in ("same", "valid"):
            strides = m.choice(None, m.sizes(rank, 1, 3))
            outputs.append(getattr(m.layers, f"{kind}Pooling{rank}D")(m.sizes(rank, 2, 3), strides, padding)(x))
        outputs.append(getattr(m.layers, f"Global{kind}Pooling{rank}D")(keepdims=m.coin())(x))
    return outputs


@case(1, 2, 3)
def margins_and_upsampling(m, rank):
    x = m.input(*m.sizes(rank, 5, 7), 2)
    pairs = [m.sizes(2, 0, 2) for _ in range(rank)]
    outputs = [
        getattr(m.layers, f"{kind}{rank}D")(amount)(x)
        for kind in ("ZeroPadding", "Cropping")
        for amount in (1, tuple(pairs) if rank > 1 else pairs[0])
    ]
    return [*outputs, getattr(m.layers, f"UpSampling{rank}D")(m.sizes(rank, 2, 3) if rank > 1 else 3)(x)]


@case()
def pictures(m):
    x, layers = m.input(m.size(7, 12), m.size(7, 12), 3), m.layers
    outputs = [layers.Resizing(*m.sizes(2, 3, 17), interpolation=how)(x) for how in ("nearest", "bilinear") * 2]
    outputs += [layers.UpSampling2D((2, 3), interpolation="bilinear")(x), layers.CenterCrop(4, 5)(x)]
    outputs += [layers.Rescaling(0.5, -1)(x), layers.Rescaling([1.0, 2.0, 3.0])(x)]
    return outputs


@case()
def augmentation(m):
    x, layers = m.input(5, 6, 3), m.layers
    augmentations = [layers.RandomFlip(), layers.RandomRotation(0.2), layers.RandomZoom(0.2)]
    augmentations += [layers.RandomContrast(0.2), layers.RandomBrightness(0.2), layers.RandomTranslation(0.1, 0.1)]
    for layer in augmentations:
        x = layer(x)
    return layers.ReLU()(x)


@case()
def channels_first(m):
    x, layers, first = m.input(3, 6, 7), m.layers, {"data_format": "channels_first"}
    outputs = [layers.ZeroPadding2D((1, 2), **first), layers.Cropping2D(1, **first), layers.Flatten(**first)]
    outputs += [layers.UpSampling2D(**first), layers.GlobalMaxPooling2D(**first), layers.BatchNormalization(axis=1)]
    if m.version == 3:  # Keras 2 has no CPU kernels for these
        outputs += [layers.Conv2D(4, 3, activation="softmax", **first), layers.AveragePooling2D(2, **first)]
    return [layer(x) for layer in outputs]


@case()
def activations(m):
    x, layers = m.input(*m.sizes(2, 3, 6), scale=3), m.layers
    names = "elu exponential gelu hard_sigmoid linear mish relu selu sigmoid softmax softplus softsign swish tanh"
    if m.version == 3:
        names += " celu hard_silu hard_tanh leaky_relu log_sigmoid log_softmax relu6 tanh_shrink"
    outputs = [layers.Activation(name) for name in names.split()]
    outputs += [layers.ReLU(), layers.ReLU(2.0), layers.ReLU(2.0, 0.1), layers.ReLU(3.0, 0.2, 1.0)]
    outputs += [layers.ReLU(threshold=1.0), layers.LeakyReLU(0.1), layers.ELU(0.7), layers.PReLU()]
    outputs += [layers.PReLU(shared_axes=[1]), layers.Softmax(1), layers.Softmax([1, 2])]
    if m.version == 2:
        outputs.append(layers.ThresholdedReLU(0.5))
    return [layer(x) for layer in outputs]


@case()
def activation_layer_as_setting(m):
    return m.layers.Dense(3, activation=m.layers.LeakyReLU(0.1))(m.input(4))


@case()
def activation_function_as_setting(m):
    x, nn = m.input(4), m.tensorflow.nn
    return [m.layers.Dense(3, activation=each)(x) for each in (nn.relu, nn.softmax, nn.sigmoid, nn.tanh, nn.relu6)]


@case()
def normalizations(m):
    x, layers = m.input(*m.sizes(2, 3, 5), 6), m.layers
    outputs = [layers.UnitNormalization(), layers.UnitNormalization([1, 2])]
    for center, scale in [(True, True), (True, False), (False, True), (False, False)]:
        affine = {"center": center, "scale": scale}
        outputs.append(layers.BatchNormalization(m.choice(1, -1), epsilon=0.01, **affine))
        outputs.append(layers.LayerNormalization(m.choice(-1, 1, [1, 3], [1, 2, 3]), **affine))
        outputs.append(layers.GroupNormalization(m.choice(1, 2, 3, -1), **affine))
    outputs += [layers.Normalization(), layers.Normalization(axis=None), layers.Normalization(mean=1.0, variance=4.0)]
    outputs.append(layers.Normalization(mean=list(range(6)), variance=list(range(1, 7)), invert=True))
    if m.version == 3:
        outputs.append(layers.RMSNormalization())
    return [layer(x) for layer in outputs]


@case()
def core(m):
    x, layers = m.input(4, 6), m.layers
    outputs = [layers.Dense(m.size(1, 5), use_bias=m.coin()), layers.Flatten(), layers.Reshape((2, -1, 3))]
    outputs += [layers.Permute((2, 1)), layers.EinsumDense("abc,cde->abde", (4, 2, 3), bias_axes="d")]
    y = x
    for layer in [layers.Dropout(0.5), layers.SpatialDropout1D(0.5), layers.GaussianNoise(1.0), layers.Identity()]:
        y = layer(y)
    y = layers.ActivityRegularization(0.1)(layers.GaussianDropout(0.5)(layers.AlphaDropout(0.5)(y)))
    return [*(layer(x) for layer in outputs), layers.RepeatVector(3)(layers.Flatten()(y))]


@case()
def merges(m):
    x, y, row, layers = m.input(3, 4), m.input(3, 4), m.input(4), m.layers
    outputs = [getattr(layers, name)()([x, y, row]) for name in ("Add", "Multiply", "Average", "Maximum", "Minimum")]
    outputs += [layers.Subtract()([x, y]), layers.Concatenate(1)([x, y]), layers.Dot(1)([row, row])]
    return [*outputs, layers.Dot(1)([x, y]), layers.Dot(-1, normalize=True)([x, y]), layers.Dot((2, 1))([x, row])]


def recurrent_settings(m, kind):
    settings = {"return_sequences": m.coin(), "return_state": m.coin(), "go_backwards": m.coin()}
    settings |= {"use_bias": m.choice(True, True, False), "activation": m.choice("tanh", "tanh", "relu")}
    if kind != "SimpleRNN":
        settings["recurrent_activation"] = m.choice("sigmoid", "sigmoid", "hard_sigmoid")
    return settings | ({"reset_after": m.coin()} if kind == "GRU" else {})


def recurrent_outputs(m, kind, x, **settings):
    state = [m.input(3) for _ in range(2 if kind == "LSTM" else 1)]
    outputs = [m.layers.Add()([state[0], state[-1]])]
    for i in range(5):
        extra = settings if i % 2 else {}
        layer = getattr(m.layers, kind)(3, **recurrent_settings(m, kind), **extra)
        outputs.append(layer(x, initial_state=state if i > 2 else None))
    return outputs


@case("LSTM", "GRU", "SimpleRNN")
def recurrent(m, kind):
    x = m.input(m.size(3, 6), 4)
    return [*recurrent_outputs(m, kind, x), getattr(m.layers, kind)(2, go_backwards=True, return_sequences=True)(x)]


@case("LSTM", "GRU", "SimpleRNN")
def masked_recurrent(m, kind):
    x = m.layers.Embedding(4, 3, mask_zero=True)(m.tokens(6))
    return recurrent_outputs(m, kind, x, zero_output_for_mask=True)


@case("plain", "masked")
def bidirectional(m, masking):
    layers = m.layers
    x = layers.Embedding(4, 3, mask_zero=masking == "masked")(m.tokens(5))
    outputs = []
    for mode in ("concat", "sum", "mul", "ave", None):
        kind = m.choice("LSTM", "GRU", "SimpleRNN")
        settings = recurrent_settings(m, kind) | {"return_state": False}
        settings["go_backwards"] &= m.version == 2
        outputs.append(layers.Bidirectional(getattr(layers, kind)(3, **settings), merge_mode=mode)(x))
    y, *state = layers.Bidirectional(layers.LSTM(2, return_state=True))(x)
    backward = layers.GRU(2, go_backwards=True, use_bias=False)
    outputs.append(layers.Bidirectional(layers.GRU(3), backward_layer=backward)(x))
    return [*outputs, y, layers.Bidirectional(layers.LSTM(2))(x, initial_state=state)]


@case()
def mask_paths(m):
    layers = m.layers
    x, y = (layers.Embedding(4, 3, mask_zero=True)(m.tokens(6, first=1)) for _ in range(2))
    plain = m.input(6, 3)
    paths = [layers.Dense(2), layers.LayerNormalization(), layers.Conv1D(2, 1), layers.SpatialDropout1D(0.1)]
    paths += [layers.Rescaling(2.0), layers.TimeDistributed(layers.Dense(2)), layers.Identity(), layers.ReLU()]
    paths += [layers.Reshape((6, 3)), layers.GRU(2, return_sequences=True), layers.BatchNormalization()]
    outputs = [layer(x) for layer in paths]
    for other in (y, plain):
        outputs += [layers.Add()([x, other]), layers.Multiply()([x, other]), layers.Concatenate()([x, other])]
    outputs.append(layers.Concatenate(1)([x, y]))
    outputs += [x * 2.0, layers.Masking(1.0)(layers.ReLU(1.0)(layers.Rescaling(1.0, 1.0)(m.tokens(6, 1, first=0))))]
    return [layers.GlobalAveragePooling1D()(each) for each in outputs]


@case()
def masks_in_sequential(m):
    layers = m.layers
    inner = m.keras.Sequential([layers.Dense(3), layers.LSTM(3, return_sequences=True)])
    steps = [layers.Embedding(4, 3, mask_zero=True), inner, layers.TimeDistributed(layers.Dense(2)), layers.GRU(2)]
    return m.keras.Sequential([m.tokens(6), *steps])


@case("plain", "masked")
def multi_head_attention(m, masking):
    layers = m.layers
    query = layers.Embedding(4, 6, mask_zero=masking == "masked")(m.tokens(5))
    value = layers.Embedding(4, 4, mask_zero=masking == "masked")(m.tokens(7))
    attention = layers.MultiHeadAttention
    outputs = [
        attention(2, 3)(query, value),
        attention(2, 3, value_dim=5, use_bias=False, dropout=0.1)(query, query, use_causal_mask=True),
        attention(1, 4, output_shape=(2, 3))(query=query, value=value, key=layers.Dense(2)(value)),
        attention(3, 2)(query, value, return_attention_scores=True),
        attention(2, 2)(query, value, attention_mask=m.input(5, 7) > 0),
    ]
    if m.version == 3:
        outputs.append(layers.GroupQueryAttention(3, 4, 2)(layers.Dense(4)(query), value))
    picture = m.input(2, 3, 4)
    return [*outputs, attention(2, 2)(picture, picture)]


@case("plain", "masked")
def attention(m, masking):
    layers = m.layers
    query, value = (layers.Embedding(4, 3, mask_zero=masking == "masked")(m.tokens(n, first=1)) for n in (4, 5))
    key = layers.Dense(3)(value)
    return [
        layers.Attention()([query, value]),
        layers.Attention(use_scale=True)([query, value, key], return_attention_scores=True),
        layers.Attention(use_scale=True, score_mode="concat")([query, query], use_causal_mask=True),
        layers.AdditiveAttention()([query, value]),
        layers.AdditiveAttention(use_scale=False)([query, value, key]),
    ]


@case()
def masks_around_attention(m):
    """Keras 3's MultiHeadAttention removes the masks of its inputs, so the order of layers matters."""
    layers, pool = m.layers, m.layers.GlobalAveragePooling1D
    embedded = layers.Embedding(4, 4, mask_zero=True)(m.tokens(6, first=1))
    x = layers.Dropout(0.1)(embedded)
    early = layers.Dense(2)(layers.Dense(2)(layers.Dense(2)(layers.Dense(2)(layers.Dense(2)(pool()(x))))))
    first = layers.MultiHeadAttention(2, 2)(x, x)
    y = layers.LayerNormalization()(layers.Add()([x, first]))
    return [early, pool()(embedded), pool()(first), pool()(layers.MultiHeadAttention(2, 2)(y, y))]


@case()
def mask_argument(m):
    x, mask, state, layers = m.input(5, 3), m.tokens(5, first=1) > 0, m.input(2), m.layers
    outputs = [layers.LSTM(2)(x, mask=mask), layers.GRU(2, return_sequences=True)(x, initial_state=state, mask=mask)]
    return [*outputs, layers.GlobalAveragePooling1D()(x, mask=mask), layers.Softmax()(m.input(5), mask=mask)]


@case()
def free_length(m):
    layers = m.layers
    x = layers.Embedding(4, 4, mask_zero=True)(m.tokens(7, first=1, is_free=True))
    y = layers.Conv1D(4, 3, strides=2, padding="same")(x)
    outputs = [layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x), layers.GRU(2)(y)]
    outputs += [layers.MultiHeadAttention(2, 2)(y, y, use_causal_mask=True), layers.UpSampling1D()(y)]
    return [*outputs, layers.TimeDistributed(layers.Dense(2))(y), layers.Reshape((-1, 2))(y)]


@case(1, 2, 3)
def convolutional_lstm(m, rank):
    x, lstm = m.input(3, *m.sizes(rank, 4, 5), 2), getattr(m.layers, f"ConvLSTM{rank}D")
    y, *state = lstm(2, 3, padding="same", return_sequences=True, return_state=True)(x)
    outputs = [lstm(3, 2, strides=2, use_bias=False, go_backwards=True, return_sequences=True)(x)]
    return [*outputs, lstm(2, 2, padding="same", activation="relu")(y, initial_state=state)]


@case("trainable", "frozen", "partly_frozen")
def nested_and_shared(m, state):
    layers, keras = m.layers, m.keras
    innermost = keras.Sequential([keras.Input((4,)), layers.BatchNormalization(), layers.Dense(4)])
    start = keras.Input((4,))
    middle = layers.BatchNormalization()(layers.Dense(4)(start))
    inner = keras.Model(start, [layers.Dense(4)(innermost(middle)), middle])
    inner.trainable = state != "frozen"
    if state == "partly_frozen":
        inner.layers[1].trainable = innermost.trainable = False
    shared = layers.Dense(4, activation="tanh")
    first, side = inner(shared(m.input(4)))
    second, _ = inner(shared(shared(side)))
    return [first, second, layers.Add()([first, second])]


@case()
def time_distributed(m):
    layers, x = m.layers, m.input(3, 5, 5, 2)
    steps = [m.keras.Input((5, 5, 2)), layers.Conv2D(3, 2), layers.BatchNormalization(), layers.Flatten()]
    wrapped = [layers.Conv2D(2, 3), layers.BatchNormalization(), m.keras.Sequential([*steps, layers.Dense(2)])]
    return [layers.TimeDistributed(layer)(x) for layer in wrapped]


@case()
def operators(m):
    x, y = m.input(4, 5), m.input(4, 5)
    arithmetic = [x + y, 2.0 - x, x * np.arange(5, dtype="float32"), x / 3, 1 / (abs(x) + 1), -x, x**2, x // 0.7]
    tests = [x < y, x <= 0.5, x > y, x >= 0.5, (x > 0) & (y > 0), (x > 0) | (y > 0), ~(x > 0)]
    return [*arithmetic, *tests, x[:, 1], x[:, :, ::-2], x[:, None, 1:-1, -1], x[:, -3:, :2]]


@case(versions=[3])
def ellipsis(m):
    x = m.input(4, 5)
    return [x[..., 1], x[:, ..., None], x[..., 1:, :]]


@case(versions=[3])
def math_operations(m):
    x, y, ops = m.input(4, 5, scale=2), m.input(4, 5), m.keras.ops
    names = "abs ceil cos erf exp floor negative sign sin square hard_sigmoid hard_silu relu relu6 selu sigmoid silu "
    names += "softplus softsign tanh elu gelu leaky_relu softmax log_softmax"
    outputs = [getattr(ops, name)(x) for name in names.split()]
    outputs += [getattr(ops, name)(ops.abs(x) + 1) for name in ("log", "sqrt", "rsqrt")]
    outputs += [getattr(ops, name)(ops.floor(x), ops.floor(y)) for name in ("maximum", "minimum", "equal", "not_equal")]
    for name in ("max", "mean", "min", "prod", "sum", "std", "var"):
        outputs.append(getattr(ops, name)(x, axis=m.choice(1, -1, (1, 2)), keepdims=m.coin()))
    outputs += [ops.any(x > 1, axis=1), ops.all(x > -1, axis=2), ops.argmax(x, 1), ops.argmin(x, -1, keepdims=True)]
    outputs += [ops.clip(x, -1, 0.5), ops.where(x > 0, y, 2.0), ops.cast(x, "int32") * 0.5, ops.gelu(x, False)]
    return [*outputs, ops.matmul(x, ops.swapaxes(y, 1, 2)), ops.einsum("bij,bkj->bik", x, y), ops.sum(x > 0, 1)]


@case(versions=[3])
def array_operations(m):
    x, ops = m.input(4, 6, 2), m.keras.ops
    outputs = [ops.concatenate([x, x], 2), ops.stack([x, -x], -1), ops.squeeze(ops.expand_dims(x, 2), 2) + 1]
    outputs += [ops.flip(x, 1), ops.ones_like(x) + ops.zeros_like(x), ops.repeat(x, 2, 1), ops.tile(x, (2, 1))]
    outputs += [ops.reshape(x, (-1, 8, 6)), ops.split(x, 3, 2), ops.split(x, [1, 3], 1), ops.unstack(x, axis=3)]
    outputs += [ops.transpose(x, (0, 3, 1, 2)), ops.take(x, np.array([2, -1], "int32"), 1), ops.stop_gradient(x) + 1]
    outputs += [ops.pad(x, [(0, 0), (1, 2), (2, 0), (0, 0)], mode) for mode in ("constant", "reflect", "symmetric")]
    return [*outputs, ops.image.resize(x, (7, 5)), ops.image.resize(x, (7, 5), "nearest")]


@case(versions=[2])
def math_functions(m):
    x, y, tf = m.input(4, 5, scale=2), m.input(4, 5), m.tensorflow
    names = "abs ceil cos erf exp floor negative sign sin square sigmoid softplus tanh"
    outputs = [getattr(tf.math, name)(x) for name in names.split()]
    names = "relu relu6 selu softsign silu elu gelu leaky_relu softmax log_softmax"
    outputs += [getattr(tf.nn, name)(x) for name in names.split()]
    outputs += [getattr(tf.math, name)(tf.abs(x) + 1) for name in ("log", "sqrt", "rsqrt")]
    names = "add maximum minimum equal not_equal squared_difference"
    outputs += [getattr(tf.math, name)(tf.floor(x), tf.floor(y)) for name in names.split()]
    for name in ("max", "mean", "min", "prod", "sum", "std", "variance"):
        outputs.append(getattr(tf.math, "reduce_" + name)(x, m.choice(1, -1, (1, 2)), keepdims=m.coin()))
    outputs += [tf.reduce_any(x > 1, 1), tf.reduce_all(x > -1, 2), tf.argmax(x, 1), tf.argmin(x, -1, tf.int32)]
    outputs += [tf.clip_by_value(x, -1, 0.5), tf.where(x > 0, y, 2.0), tf.cast(x, tf.int32), tf.divide(x, 2.0)]
    outputs += [tf.nn.gelu(x, True)]
    return [*outputs, tf.matmul(x, y, transpose_b=True), tf.math.l2_normalize(x, 1)]


@case(versions=[2])
def graph_op_layers(m):
    """As TensorFlow saved functions before version 2.4."""
    x, y = m.input(4, 6), m.input(4, 6)

    def layer(op, *inputs, **attributes):
        constants = {i: each for i, each in enumerate(inputs) if isinstance(each, np.ndarray | np.generic)}
        node = {"name": op, "op": op, "input": ["x"] * len(inputs), "attr": {"T": {"type": "DT_FLOAT"}, **attributes}}
        made = m.keras.src.engine.base_layer.TensorFlowOpLayer(node, f"{op}{m.size(0, 10**6)}", constants)
        return made([each for i, each in enumerate(inputs) if i not in constants])

    outputs = [layer(op, x) for op in ("Exp", "Relu", "Relu6", "Sigmoid", "Softplus", "Tanh")]
    outputs += [layer(op, x, y) for op in ("Add", "AddV2", "Maximum", "Minimum", "Mul")]
    outputs += [layer("Sub", np.float32(2), x), layer("RealDiv", x, np.arange(1, 7, dtype="float32"))]
    outputs += [layer(op, x, np.int32([1]), keep_dims={"b": op != "Max"}) for op in ("Max", "Mean", "Sum")]
    outputs += [layer("Sqrt", layer("Square", x)), layer("ConcatV2", x, y, np.int32(-1), N={"i": "2"})]
    outputs += [layer("ExpandDims", x, np.int32(1)), layer("Reshape", x, np.int32([-1, 8, 3]))]
    return [*outputs, layer("Transpose", x, np.int32([0, 2, 1]))]


@case(versions=[2])
def array_functions(m):
    x, tf = m.input(4, 6, 4), m.tensorflow
    outputs = [tf.concat([x, x], 2), tf.stack([x, -x], -1), tf.squeeze(tf.expand_dims(x, 2), 2) + 1]
    outputs += [tf.reverse(x, [1]), tf.ones_like(x) + tf.zeros_like(x), tf.repeat(x, 2, 1), tf.tile(x, (1, 1, 2, 1))]
    outputs += [tf.reshape(x, (-1, 8, 12)), tf.reshape(x, (tf.shape(x)[0], -1)), tf.unstack(x, axis=3)]
    outputs += [tf.split(x, 3, 2), tf.split(x, [1, -1], 1), tf.transpose(x, (0, 3, 1, 2)), tf.gather(x, [2, 0], axis=1)]
    outputs += [tf.pad(x, [(0, 0), (1, 2), (2, 0), (0, 0)], mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")]
    outputs += [tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x, 2), tf.stop_gradient(tf.identity(x)) + 1]
    return [*outputs, tf.image.resize(x, (7, 5)), tf.image.resize(x, (7, 5), "nearest")]
