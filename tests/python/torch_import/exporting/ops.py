"""python ops.py FOLDER SEED [NAME...]: exports groups of ops, with shapes and attributes that are drawn from the seed.

Each group returns a function, or a Call, and its inputs. It is saved in the default dialect and in Core ATen.
"""

import math
import random
import sys
from pathlib import Path

import torch
import torch.ao.quantization.fx._decomposed  # defines the ops of quantized_decomposed
import torch.nn.functional as F
import torchvision
from saving import Call, save_case
from torch import nn

GROUPS = {}
between = random.randint


def group(make):
    GROUPS[make.__name__] = make
    return make


def either():
    return random.random() < 0.5


def sizes(count, low=2, high=6):
    return [between(low, high) for _ in range(count)]


def floats(*shape):
    return torch.randn(*shape)


def integers(low, high, *shape):
    return torch.randint(low, high, shape)


def any_axis(rank):
    return between(-rank, rank - 1)


@group
def unary():
    def function(x, unit, positive, whole):
        anywhere = "abs asinh atan ceil cos cosh erf exp exp2 expm1 floor neg round sign sin sinh square tanh trunc"
        return [
            [getattr(torch, name)(x) for name in anywhere.split()],
            [getattr(torch, name)(unit) for name in ("acos", "asin", "atanh", "tan")],
            [
                getattr(torch, name)(positive)
                for name in ("acosh", "log", "log10", "log1p", "log2", "reciprocal", "rsqrt", "sqrt")
            ],
            [(x * 1e-4).log1p() * 1e4, (x * 1e-4).expm1() * 1e4, whole.exp(), whole.abs(), whole.floor(), -whole],
        ]

    shape = sizes(between(1, 4))
    return function, [
        2 * floats(*shape),
        torch.rand(shape) * 1.8 - 0.9,
        torch.rand(shape) + 1.1,
        integers(-4, 5, *shape),
    ]


@group
def activations():
    shape, axis, alpha = sizes(between(2, 4)), any_axis(2), random.uniform(0.2, 2)

    def function(x, slopes):
        plain = "gelu hardsigmoid hardswish logsigmoid mish relu relu6 selu silu softplus elu hardtanh leaky_relu"
        return [
            [getattr(F, name)(x) for name in plain.split()],
            [F.celu(x, alpha), F.elu(x, alpha), F.gelu(x, approximate="tanh"), F.leaky_relu(x, alpha), x.sigmoid()],
            [F.hardshrink(x, alpha), F.softshrink(x, alpha), F.hardtanh(x, -alpha, 1.5), F.threshold(x, alpha, -3.0)],
            [F.softplus(x, alpha, 1.0), F.prelu(x, slopes), F.glu(torch.cat([x, x + 1], axis), axis)],
            [x.softmax(axis), x.log_softmax(axis), F.dropout(x, 0.5, False) + 1, F.alpha_dropout(x, 0.5, False) + 1],
            [torch.feature_dropout(x, 0.5, False) + 1, F.feature_alpha_dropout(x, 0.5, False) + 1],
        ]

    return function, [4 * floats(*shape), floats(shape[1])]


@group
def arithmetic():
    shape, alpha = sizes(3), random.uniform(0.5, 3)

    def function(x, y, i, j):
        return [
            [
                x + y,
                torch.add(x, y, alpha=alpha),
                torch.sub(x, y, alpha=alpha),
                2 - x,
                x * y,
                x / y,
                x + i,
                i * 0.5,
                i / j,
            ],
            [
                x // y,
                x % y,
                x.fmod(y),
                x.div(y, rounding_mode="trunc"),
                x.atan2(y),
                x.maximum(y),
                x.minimum(y),
                x.max(y),
            ],
            [i + j, i * 3, i // j, i % j, i.fmod(j), i.div(j, rounding_mode="trunc"), i.div(j, rounding_mode="floor")],
            [x**2, x**3, x.abs() ** 0.5, x.abs() ** -0.5, x.abs() ** y, 2**x, i**2, x.lerp(y, alpha)],
            [x.addcmul(x, y, value=alpha), x.addcdiv(x, y, value=alpha), torch.rsub(x, y, alpha=alpha)],
            [x.clamp(-0.5, alpha), x.clamp(1, -1), x.clamp_min(0.1), x.clamp_max(0.1), x.clamp(min=y), i.clip(-2, 3)],
            [x.multiply(y), x.divide(y), x.true_divide(y), x.subtract(y)],
        ]

    signs = integers(0, 2, shape[2]) * 2 - 1
    return function, [
        floats(*shape),
        (torch.rand(shape[1], 1) + 0.5) * signs,
        integers(-9, 9, *shape),
        integers(1, 5, shape[2]) * signs,
    ]


@group
def logic():
    def function(x, y, i, odd):
        p, q = x > 0, y < 0.3
        return [
            [x == y, x != y, x >= y, x <= y, i > 0.5, i == 1, i < x, p == q, i.int() >= torch.tensor(1.5)],
            [x.greater(y), x.greater_equal(y), x.less(y), x.less_equal(y), x.not_equal(y)],
            [
                p & q,
                p | q,
                p ^ q,
                ~p,
                p + q,
                p * q,
                p.logical_and(i),
                p.logical_or(i),
                p.logical_xor(q),
                i.logical_not(),
            ],
            [
                p.bitwise_and(q),
                p.bitwise_or(q),
                p.bitwise_xor(q),
                torch.where(p, x, y),
                torch.where(p, 1, x),
                torch.where(p, 1, 2),
            ],
            [
                x.masked_fill(q, -math.inf),
                x.masked_fill(q, torch.tensor(2.0)),
                (3 * x).long(),
                i.bool(),
                p.float(),
                i.type_as(x),
            ],
            [odd.isnan(), odd.isinf(), odd.isfinite(), odd.nan_to_num(1, 2, 3)],
        ]

    shape = sizes(between(1, 3))
    odd = torch.tensor([1.0, math.nan, math.inf, -math.inf])
    return function, [floats(*shape), floats(shape[-1]), integers(-2, 3, *shape), odd]


@group
def creation():
    n, m, offset = between(2, 6), between(2, 6), between(-2, 2)

    def function(x, i):
        made = [
            *(torch.arange(n), torch.arange(1, 3 * n, 2), torch.arange(n, -m, -2), torch.arange(0.5, n, 0.3)),
            *(
                torch.arange(n, -m, -2.0, dtype=torch.int64),
                torch.eye(n),
                torch.eye(n, m),
                torch.linspace(-1, m, n),
                torch.full((n, m), 2.5),
                torch.ones(n),
                torch.zeros(m),
            ),
            *(
                x.new_full((n,), 3),
                x.new_ones(m),
                x.new_zeros(n),
                torch.full_like(x, 7),
                torch.ones_like(i),
                torch.zeros_like(x),
            ),
            *(
                torch.empty(n).fill_(2),
                torch.empty_like(x).zero_(),
                x.new_empty(m).fill_(x[0, 0, 0]),
                torch.scalar_tensor(4),
            ),
        ]
        return [[each + x[0, 0, 0] for each in made], x.tril(offset), x.triu(offset), (x > 0).triu(), F.one_hot(i, n)]

    return function, [floats(2, n, m), integers(0, n, 3, 2)]


@group
def views():
    shape, axis, other = sizes(4, 3, 6), any_axis(4), any_axis(4)
    order, start, step, offset = random.sample(range(4), 4), between(-3, 1), between(1, 3), between(-2, 2)

    def function(x, v):
        flat, cut = x.flatten(1, 2), x.movedim(axis, 0)
        results = [
            *(x.reshape(-1, shape[3]), x.view(shape[0], -1), flat, flat.unflatten(1, (-1, shape[2])), x.ravel()),
            *(
                flat.view_as(x),
                flat.reshape_as(x),
                x.unsqueeze(axis),
                x[:1, :, :1].squeeze(),
                x[:1].squeeze((0, 1)),
                x.squeeze(1),
            ),
            *(
                x.permute(order),
                x.transpose(axis, other),
                x.swapaxes(axis, other),
                x.swapdims(axis, other),
                x.mT,
                x[0, 0].t(),
                x[0, 0].T,
            ),
            *(
                x.moveaxis((0, 1), (order[0], order[1])),
                cut[start::step],
                cut[: start - 2],
                cut[start],
                x.narrow(axis, -2, 2),
            ),
            *(v.expand(2, -1), v.expand_as(x), v.broadcast_to(x.shape), *torch.broadcast_tensors(v, x[..., :1])),
            *(*x.chunk(step + 1, axis), *x.split(2, axis), *x.split([1, shape[axis] - 1], axis), *x.unbind(axis)),
            *(
                *x.tensor_split(2, axis),
                *x.tensor_split([1, 2], axis),
                *x.unsafe_chunk(2, axis),
                *x.unsafe_split(2, axis),
            ),
            *(
                x.unfold(axis, 2, step),
                x.diagonal(offset, order[0], order[1]),
                x.mT.contiguous(),
                x.clone(),
                x.detach(),
            ),
            *(*torch.meshgrid(v, x[:, 0, 0, 0], indexing="ij"), *torch.meshgrid(v, x[:, 0, 0, 0], indexing="xy")),
        ]
        return [each * 2 for each in results]

    return function, [floats(*shape), floats(shape[3])]


@group
def movement():
    axis, pads, block, shift = any_axis(4), sizes(4, 0, 2), between(2, 3), between(-7, 7)

    def function(x, i):
        return [
            [
                torch.cat([x, 2 * x, torch.empty(0)], axis),
                torch.concat([x, i]),
                torch.concatenate([x, x]),
                torch.stack([x, -x], axis),
            ],
            [F.pad(x, pads, mode) for mode in ("constant", "reflect", "replicate", "circular")],
            [F.pad(x, [-1, 2], value=1.5), F.pad(x[0], pads[:2], "reflect"), F.pad(i, pads)],
            [
                x.repeat(2, 1, 1, block),
                x[0].repeat(2, 1, 1, 2),
                x.tile(block),
                x.repeat_interleave(block, axis),
                x.repeat_interleave(2),
            ],
            [x.flip(axis), x.flip(0, 2), x.roll(shift, axis), x.roll((1, shift), (0, 3)), x.roll(shift)],
            [
                F.pixel_shuffle(x, block),
                F.pixel_unshuffle(x, block),
                F.pixel_shuffle(x[0], block),
                F.channel_shuffle(x, block),
            ],
        ]

    shape = (2, 2 * block * block, block * between(2, 3), block * between(2, 3))
    return function, [floats(*shape), integers(0, 9, *shape)]


@group
def indexing():
    shape, axis = sizes(4, 3, 5), any_axis(4)

    def function(x, i, j, order, table):
        cells = order.narrow(axis, 0, 2)
        part, picks = x.narrow(axis, 0, 2) * 3, j[:2] * 0 + torch.tensor([2, 0])
        return [
            [x[i], x[:, i], x[i, j], x[:, i, j], x[i, :, j], x[:, i, :, j], x[..., i, j], F.embedding(j, table)],
            [x.index_select(axis, j), x.gather(axis, order[:2, :2]), x.take_along_dim(order[:1], axis)],
            [x.scatter(axis, cells, 2 * x), x.scatter(axis, cells, 1.5), x.scatter_add(axis, cells, x)],
            [x.scatter_reduce(axis, cells, 2 * x, how) for how in ("sum", "prod", "amax", "amin")],
            [x.index_add(axis, picks, part, alpha=2), x.index_copy(axis, picks, part), x.index_fill(axis, picks, 4)],
            [
                x.index_put((picks,), x[0]),
                x.index_put((picks, picks - 2), x[0, 0], True),
                x.index_put((x[..., 0] > 0,), torch.tensor(3.0)),
            ],
            [x.topk(2, axis), x.topk(3, axis, largest=False), x.sort(axis), x.sort(axis, True), x.argsort(axis)],
        ]

    inputs = [floats(*shape), integers(-3, 3, 2, 1), integers(0, 3, 3), floats(*shape).argsort(axis), floats(3, 4)]
    return function, inputs


@group
def data_dependent():
    def function(x):
        return x[x > 0] * 2, x[x[:, 0] > 0].sum(0), (x > 0).nonzero()

    return function, [torch.cat([floats(between(2, 5), 3), torch.ones(1, 3)])]


@group
def reductions():
    axis, axes, keep = any_axis(3), random.sample(range(3), 2), either()

    def function(x, i):
        p = i > 0
        return [
            [
                getattr(x, name)(axes, keepdim=keep)
                for name in ("sum", "mean", "amax", "amin", "std", "var", "logsumexp")
            ],
            [getattr(x, name)(axis, keepdim=keep) for name in ("max", "min", "argmax", "argmin", "prod")],
            [getattr(x, name)() for name in ("sum", "mean", "max", "min", "argmax", "std", "norm")],
            [
                p.any(axis, keep),
                p.all(axis, keep),
                p.any(),
                p.all(axes),
                p.sum(axis),
                i.sum(),
                i.argmax(axis),
                i.max(axis),
            ],
            [
                x.var(axis, unbiased=False),
                x.std(axes, correction=2),
                torch.var_mean(x, axis),
                torch.std_mean(x, axes, keepdim=keep),
            ],
            [torch.linalg.vector_norm(x, order, axes, keep) for order in (0, 1, 2, 3, math.inf, -math.inf)],
            [
                torch.linalg.norm(x, dim=axes),
                torch.linalg.norm(x, 1, axis),
                torch.ops.aten.norm(x, 1, [axis]),
                F.normalize(x, dim=axis),
            ],
            [
                x.cumsum(axis),
                p.cumsum(axis),
                x.diff(2, axis),
                i.diff(dim=axis, prepend=i, append=i),
                F.cosine_similarity(x, x[:1] + 1, axis),
            ],
        ]

    shape = sizes(3, 3, 6)
    return function, [floats(*shape), integers(-2, 3, *shape)]


def unsettled(*layers):
    for layer in layers:
        for tensor in layer.state_dict().values():
            if tensor.is_floating_point():
                tensor.uniform_(0.5, 1.5)
    return layers


@group
def normalization():
    shape, epsilon = [2, 6, *sizes(2)], random.choice([1e-5, 1e-2])
    layers = unsettled(
        *(nn.BatchNorm2d(6, epsilon, affine=affine) for affine in (True, False)),
        nn.BatchNorm2d(6, epsilon, track_running_stats=False),
        *(nn.InstanceNorm2d(6, epsilon, affine=either(), track_running_stats=tracks) for tracks in (True, False)),
        nn.GroupNorm(random.choice([1, 2, 3]), 6, epsilon, either()),
        nn.LayerNorm(shape[between(1, 3) :], epsilon, bias=either()),
        nn.RMSNorm(shape[between(1, 3) :], random.choice([None, epsilon])),
        nn.LocalResponseNorm(between(2, 4), 0.1),
        *(nn.utils.parametrizations.weight_norm(nn.Conv2d(6, 3, 2), dim=dim) for dim in (0, 2, None)),
    )
    return each_of(layers), [floats(*shape)]


def each_of(layers):
    return Call(lambda *parts: [layer(parts[-1]) for layer in parts[:-1]], *layers)


@group
def products():
    n, k, m = sizes(3)
    alpha = random.uniform(0.5, 2)

    def function(x, w, v, bias):
        batch = w.T.expand(2, k, m)
        return [
            [F.linear(x, w), F.linear(x, w, bias), F.linear(v, w, bias), F.linear(x, v), x @ w.T, x @ v, v @ batch],
            [x[0].mm(w.T), x.bmm(batch), w.mv(v), v.dot(v), v.outer(bias), bias.addmm(x[0], w.T, beta=alpha, alpha=2)],
            [
                bias.baddbmm(x, batch, beta=0, alpha=alpha),
                torch.einsum("bnk,mk->bmn", x, w),
                torch.einsum("...k,k", x, v),
            ],
        ]

    return function, [floats(2, n, k), floats(m, k), floats(k), floats(m)]


@group
def attention():
    queries, keys, width = sizes(3, 3, 6)
    attend = F.scaled_dot_product_attention

    def function(layer, q, k, v, bias, mask):
        return [
            [attend(q, k, v), attend(q, k, v, bias, scale=0.3), attend(q, k, v, mask), attend(q, k, v, is_causal=True)],
            [attend(q, k[:, :2], v[:, :2], enable_gqa=True), attend(q[0], k[0], v[0]), layer(q[0], k[0], k[0])],
        ]

    mask = floats(queries, keys) > 0
    mask[0] = False  # a query that sees nothing gives zeros
    tensors = [floats(2, 4, count, 2 * width) for count in (queries, keys, keys)]
    return Call(function, nn.MultiheadAttention(2 * width, 2, batch_first=True)), [
        *tensors,
        floats(queries, keys),
        mask,
    ]


@group
def recurrent():
    width, hidden = sizes(2)
    layers = [
        kind(width, hidden, between(1, 2), bias=either(), batch_first=either(), bidirectional=either())
        for kind in (nn.LSTM, nn.GRU, nn.RNN)
    ]
    cells = [kind(width, hidden, bias=either()) for kind in (nn.LSTMCell, nn.GRUCell, nn.RNNCell)]

    def function(lstm, gru, rnn, lstm_cell, gru_cell, rnn_cell, x, h):
        return lstm(x, lstm(x)[1]), gru(x), rnn(x), lstm_cell(x[0], (h, 2 * h)), gru_cell(x[0], h), rnn_cell(x[0], h)

    return Call(function, *layers, *cells), [floats(2, 3, width), floats(3, hidden)]


def convolutions(rank):
    plain, transposed = getattr(nn, f"Conv{rank}d"), getattr(nn, f"ConvTranspose{rank}d")
    layers = [plain(4, 4, sizes(rank, 1, 4), padding=name, dilation=between(1, 2)) for name in ("same", "valid")]
    for groups in (1, 2, 4):
        kernel, stride, padding = sizes(rank, 1, 3), sizes(rank, 1, 3), sizes(rank, 0, 2)
        layers.append(plain(4, 8, kernel, stride, padding, sizes(rank, 1, 2), groups, either()))
        extra = [between(0, each - 1) for each in stride]
        layers.append(transposed(4, 4, kernel, stride, padding, extra, groups, either(), sizes(rank, 1, 2)))
    if rank == 2:
        layers.append(nn.Unfold(sizes(2, 1, 3), sizes(2, 1, 2), sizes(2, 0, 2), sizes(2, 1, 3)))
    return each_of(layers), [floats(*([2] if either() else []), 4, *sizes(rank, 7, 9))]


def pools(rank):
    def layer(name, *arguments, **options):
        return getattr(nn, f"{name}{rank}d")(*arguments, **options)

    layers = []
    for ceil in (False, True):
        window = (sizes(rank, 2, 3), sizes(rank, 1, 3), sizes(rank, 0, 1))
        layers += [layer("AvgPool", *window, ceil, counts_padding) for counts_padding in (False, True)]
        layers += [layer("MaxPool", *window, sizes(rank, 1, 2), ceil_mode=ceil), layer("MaxPool", 2, ceil_mode=ceil)]
        if rank == 2:
            layers += [layer("AvgPool", *window, ceil, divisor_override=5), layer("MaxPool", *window, 1, True, ceil)]
    for counts in ([1] * rank, [2] * rank, sizes(rank, 1, 11 if rank < 3 else 5)):
        layers += [layer("AdaptiveAvgPool", counts), layer("AdaptiveMaxPool", counts)]
    return each_of(layers), [floats(2, 3, *sizes(rank, 6, 9))]


def resizing(rank):
    linear = ["linear", "bilinear", "trilinear"][rank - 1]
    manners = [
        {"mode": "nearest"},
        {"mode": "nearest-exact"},
        {"mode": linear},
        {"mode": linear, "align_corners": True},
    ]
    if rank == 2:
        manners += [{"mode": "bicubic", "align_corners": corners} for corners in (False, True)]
        manners += [{"mode": mode, "antialias": True} for mode in ("bilinear", "bicubic")]
    amounts = [{"size": sizes(rank, 2, 14)}, {"scale_factor": 2}, {"scale_factor": random.choice([0.5, 0.7, 1.5, 2.3])}]

    def function(x):
        return [F.interpolate(x, **amount, **manner) for amount in amounts for manner in manners]

    return function, [floats(1, 2, *sizes(rank, 5, 9))]


for spatial_rank in (1, 2, 3):
    for family in (convolutions, pools, resizing):
        GROUPS[f"{family.__name__}_{spatial_rank}d"] = lambda family=family, rank=spatial_rank: family(rank)


@group
def grid_sampling():
    manners = [
        (mode, border, either()) for mode in ("bilinear", "nearest") for border in ("zeros", "border", "reflection")
    ]
    inputs = [floats(2, 3, *sizes(2)), 0.7 * floats(2, *sizes(2), 2)]
    return lambda x, grid: [F.grid_sample(x, grid, *manner) for manner in manners], inputs


@group
def in_place():
    shape, step = sizes(3, 4, 6), between(1, 3)

    def function(x, y):
        a, b, c, d, e = (x * factor for factor in range(2, 7))
        row, flat = a[1], a.view(-1)  # taken before the writes, and read after them
        a[:, 1::step] = y[:, 1::step]
        a[..., -1] += 3
        a[0, :2].relu_()
        flat[::5].mul_(2)
        b.transpose(0, 2)[1].fill_(7)
        b.chunk(2, 1)[1].sigmoid_()
        b[0].diagonal().zero_()
        b.unbind(2)[1].add_(b[..., 0])
        kept = c.clone()
        F.dropout(c, 0.5, False).to(torch.float32).flatten(1).clamp_(-1, 1)
        c.mT.contiguous().neg_()  # a copy
        c.long().add_(1)  # a copy
        d[d > 1] = 0
        d[torch.tensor([0, 2]), :, torch.tensor([1, 3])] = y[:2, :, 0]
        d.unsqueeze_(0).transpose_(1, 2).masked_fill_(d < -1, 5)
        mask = x > 0
        mask[0] &= y[0] > 0
        with torch.no_grad():
            e[1:3].exp_()
        return a, row * 2, flat * 2, b, c, kept, d, mask, e

    return function, [floats(*shape), floats(*shape)]


@group
def branches():
    def function(x, y):
        return [
            torch.cond(sign * x.sum() > 0, lambda p, q: p.sin() + q, lambda p, q: p * q, (x, y)) for sign in (1, -1)
        ]

    shape = sizes(2)
    return function, [floats(*shape), floats(*shape)]


@group
def fourier():
    length, hop, norm = 2 * between(4, 8), between(2, 5), random.choice(["backward", "ortho", "forward"])
    turns = torch.polar(torch.ones(length), floats(length))
    fft = torch.fft

    def function(x, wave):
        z = torch.complex(x, x.flip(0))
        spectra = [
            *(transform(z, norm=norm) for transform in (fft.fft, fft.ifft, fft.fft2, fft.ifft2, fft.fftn, fft.ifftn)),
            *(fft.rfft(x, length + 3, norm=norm), fft.rfft(x, dim=1), fft.rfft2(x, (2, 5)), fft.rfftn(x), fft.fft(x)),
            torch.stft(wave, length, hop, window=torch.hann_window(length), return_complex=True),
            torch.stft(
                wave[0], length, hop, 5, torch.hamming_window(5, False), False, normalized=True, return_complex=True
            ),
            *(
                z * turns,
                z * 2 - x,
                z + torch.polar(x, x),
                z[1, ::2].transpose(0, 1).reshape(-1).unsqueeze(0),
                z.chunk(2)[1],
            ),
            torch.view_as_complex(x.unflatten(2, (-1, 2)))
            .permute(2, 0, 1)
            .flatten(1)
            .narrow(0, 1, 2)
            .expand(2, -1, -1),
        ]
        signals = [fft.irfft(z, norm=norm), fft.irfft(z, 7), fft.irfft2(z, (3, length), norm=norm), fft.irfftn(z)]
        return [torch.view_as_real(each) * 2 for each in spectra], signals, z.abs(), z.angle(), z.real - z.imag

    return function, [floats(2, 3, length), floats(2, 50)]


@group
def geometry():
    size, corners, window = sizes(2, 5, 8), either(), (sizes(2, 1, 3), sizes(2, 1, 2), sizes(2, 0, 1), sizes(2, 1, 2))

    def function(x, theta, points):
        return [
            [F.affine_grid(theta, [2, 1, *size], corners), F.fold(F.unfold(x, *window), size, *window)],
            [torch.cdist(points, theta, p) for p in (1, 2)],
            [x.as_strided((2, 3), (5, 2), 1) * 2, torch.hstack([x, x]), torch.hstack([x[0, 0, 0]] * 2)],
            [torch.vstack([x[0, 0, 0], x[0, 0]]), x.sgn(), x.sigmoid().logit(), x.logit(0.1)],
        ]

    return function, [floats(2, 3, *size), floats(2, 2, 3), floats(2, 4, 3)]


@group
def detection():
    regions = torch.cat([integers(0, 2, 12, 1), 4 * torch.rand(12, 2), 5 + 4 * torch.rand(12, 2)], 1)
    size, ratio, overlap, masks = sizes(2), random.choice([-1, 2]), random.uniform(0.3, 0.6), either()

    def function(convolution, x, regions, scores, offsets):
        return [
            [torchvision.ops.roi_align(x, regions, size, 0.8, ratio, aligned) for aligned in (False, True)],
            [torchvision.ops.nms(regions[:, 1:], scores, overlap)],
            [convolution(x, offsets, offsets[:, :6].sigmoid() if masks else None)],
        ]

    layer = torchvision.ops.DeformConv2d(4, 4, (2, 3), (1, 2), (0, 1), groups=between(1, 2))
    return Call(function, layer), [floats(2, 4, 8, 8), regions, floats(12), floats(2, 12, 7, 4)]


@group
def quantization():
    ops, scale, zero = torch.ops.quantized_decomposed, random.uniform(0.01, 0.05), between(-9, 9)
    per_channel = (torch.rand(4) / 100 + 0.002, torch.zeros(4, dtype=torch.int64), 0, -127, 127, torch.int8)
    weights = integers(-127, 128, 4, 3).to(torch.int8)

    def function(x):
        manners = [(scale, zero, -128, 127, torch.int8), (scale, zero + 64, 0, 127, torch.uint8)]
        rounded = [ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *each), *each) for each in manners]
        by_row = ops.dequantize_per_channel(ops.quantize_per_channel(x, *per_channel), *per_channel)
        return rounded, by_row, F.linear(x, ops.dequantize_per_channel(weights, *per_channel))

    return function, [floats(4, 3)]


@group
def called_directly():
    """Ops that PyTorch's Python functions no longer reach, but that decompositions may leave in a graph."""
    aten, pads, shape = torch.ops.aten, sizes(6, 0, 2), sizes(4, 3, 5)

    def function(x, v, i):
        masked = x.masked_fill(x[..., :1] > 0, -math.inf)
        return [
            [
                getattr(aten, f"{mode}_pad{rank}d")(x[(0,) * (3 - rank)], pads[: 2 * rank])
                for mode in ("reflection", "replication")
                for rank in (1, 2, 3)
            ],
            [
                aten._safe_softmax(masked, -1),
                aten._unsafe_index(x, [None, i]),
                aten._unsafe_index_put(x, [i], x[:2] * 2),
            ],
            [aten._unsafe_view(x * 2, [-1]), aten._weight_norm_interface(x, x[:, :1, :1, :1] + 1)[0]],
            [aten.empty_strided([2, 3], [1, 2]).fill_(x[0, 0, 0, 0]), aten.max_pool1d_with_indices(x[0], [2], [1])],
            [aten.native_batch_norm(x, v, v, v, v * v, False, 0.1, 0.01)[0], aten.native_dropout(x, 0.5, False)[0] * 2],
            [x.select_scatter(x[:, 0] * 2, 1, -1), x * v[0].item(), ((i + 2).half() * 4096 / 131072.0).float()],
        ]

    return function, [floats(*shape), floats(shape[1]), torch.tensor([2, 0])]


def free_numbers():
    def function(x):
        rows, columns = x.shape
        tests = [rows == columns, rows != columns, rows < columns, rows > columns]
        numbers = [-rows, rows**2, x.numel(), torch.sym_int(rows / 3), torch.sym_float(columns) * 1.5]
        return [x * torch.scalar_tensor(each) for each in [*tests, *numbers, math.trunc(columns * 0.7)]]

    return Call(function), [[floats(4, 7)], [floats(5, 5)], [floats(*sizes(2, 1, 9))]], [(0, 1)]


def free_images():
    def function(convolution, x):
        n, _, height, width = x.shape
        y = convolution(x)
        return [
            [F.interpolate(y, (height, width), mode=mode) for mode in ("nearest", "bilinear")],
            [F.interpolate(x, scale_factor=2), F.interpolate(x, scale_factor=1.5, mode="bilinear")],
            [F.max_pool2d(x, 3, 2, 1), F.adaptive_avg_pool2d(y, 1), x.reshape(n, 3, height * width), x.var((2, 3))],
            [F.pad(x, (0, (4 - width % 4) % 4)), x[..., : width // 2], x[:, :, -1] * height, x.flatten(2).mT / width],
            [
                x[..., : torch.sym_min(width, height)].sum(-1),
                x.new_ones(torch.sym_max(width, height)),
                x * (1 / height),
            ],
        ]

    calls = [[floats(batch, 3, *sizes(2, 8, 20))] for batch in (2, 1, 3)]
    calls[0] = [floats(2, 3, 9, 14)]
    return Call(function, nn.Conv2d(3, 4, 3, 2, 1)), calls, [(0, 2, 3)]


def free_sequences():
    def function(table, layer, gru, tokens, padding):
        length = tokens.shape[1]
        x = table(tokens) + table(torch.arange(length) % 7)
        x[:, 0] = 1
        causal = torch.ones(length, length, dtype=torch.bool).triu(1)
        return layer(x, causal, padding), x.roll(1, 1), x.flip(1).cumsum(1), gru(x[:, 0])

    parts = nn.Embedding(7, 8), nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), nn.GRUCell(8, 3)
    calls = []
    for batch, length in ((2, 5), (1, between(2, 9)), (3, between(2, 9))):
        calls.append([integers(0, 7, batch, length), (torch.arange(length) > integers(0, length, batch, 1))])
    return Call(function, *parts), calls, [(0, 1), (0, 1)]


def export(name, folder, seed, core_aten):
    random.seed(f"{name} {seed}")
    torch.manual_seed(seed)
    if name in GROUPS:
        function, inputs = GROUPS[name]()
        save_case(folder, function if isinstance(function, Call) else Call(function), [inputs], core_aten)
    else:
        module, calls, free_axes = FREE_SIZES[name]()
        save_case(folder, module, calls, core_aten, free_axes)


FREE_SIZES = {"free_images": free_images, "free_numbers": free_numbers, "free_sequences": free_sequences}

if __name__ == "__main__":
    torch.set_num_threads(1)
    for each in sys.argv[3:] or [*GROUPS, *FREE_SIZES]:
        export(each, Path(sys.argv[1]) / each, int(sys.argv[2]), core_aten=False)
        export(each, Path(sys.argv[1]) / f"{each}_core_aten", int(sys.argv[2]), core_aten=True)
