#include <algorithm>

#include "formats/common/fourier.h"
#include "formats/torch/import/call.h"
#include "formats/torch/nodes.h"
#include "ops/rules.h"

// Complex numbers and Fourier transforms. A complex tensor is imported as a real one with a further last axis, of size
// 2, for the real and imaginary parts.
namespace opfit::torch {
namespace {

struct Parts {
  Value real, imaginary;
};

bool is_complex_argument(const Call& c, std::string_view name) {
  return std::ranges::count(c.node.attributes.texts(kComplexOperands), name) > 0;
}

DType part_dtype(const Call& c) { return real_dtype_of(c.dtype()); }

Parts parts_of(Builder& b, Call& c, std::string_view name) {
  const Value x = c.operand(name, part_dtype(c));
  if (is_complex_argument(c, name)) return {b.pick(x, -1, 0), b.pick(x, -1, 1)};
  return {x, b.full(x.shape(), 0, x.dtype())};
}

Value from_parts(Builder& b, Value real, Value imaginary) {
  real = b.broadcast_to(real, imaginary.shape());
  return b.stack({real, b.broadcast_to(imaginary, real.shape())}, real.rank());
}

Outcome import_polar(Builder& b, Call& c) {
  const Value size = c.tensor("abs");
  const Value angle = c.tensor("angle");
  return from_parts(b, b.times(size, b.unary(UnaryFn::cos, angle)), b.times(size, b.unary(UnaryFn::sin, angle)));
}

Value product_of(Builder& b, const Parts& x, const Parts& y) {
  return from_parts(b, b.minus(b.times(x.real, y.real), b.times(x.imaginary, y.imaginary)),
                    b.plus(b.times(x.real, y.imaginary), b.times(x.imaginary, y.real)));
}

// For an op that only moves elements.
Outcome on_each_part(Builder& b, Call& c, const std::string& op) {
  const Parts parts = parts_of(b, c, "self");
  std::vector<Values> moved;
  for (const Value part : {parts.real, parts.imaginary}) {
    Node on_part = c.node;
    on_part.inputs[0] = part;
    Call call(b, on_part);
    const Outcome outcome = import_op(b, call, op);
    if (!outcome) return outcome;
    if (!call.unread().empty()) return refuse("its argument \"{}\" is not supported", call.unread()[0]);
    moved.push_back(outcome.values);
  }
  for (const std::string& name : c.unread()) c.ignore({name});
  for (size_t i = 0; i < moved[0].size(); ++i) moved[0][i] = from_parts(b, moved[0][i], moved[1][i]);
  return moved[0];
}

// The last axis has size 1 for real numbers, as fourier_transform wants it.
Value signal_of(Builder& b, Call& c) {
  const Value x = c.operand("self", part_dtype(c));
  return is_complex_argument(c, "self") ? x : b.unsqueeze(x, {-1});
}

// What to multiply by, given that fourier_transform already divides the inverse by the number of cells.
Value normalized(Builder& b, Value y, std::string_view norm, bool inverse, Dim cells) {
  if (norm == "backward") return y;
  require(norm == "ortho" || norm == "forward", "norm is \"{}\"; allowed are backward, ortho and forward", norm);
  const Value count = b.cast(b.dim(cells), y.dtype());
  return b.binary(inverse ? BinaryFn::mul : BinaryFn::div, y, norm == "ortho" ? b.unary(UnaryFn::sqrt, count) : count);
}

// A real signal's spectrum is halved along the last of `axes`. So that axis comes first, or last for the inverse.
Value transformed(Builder& b, Value x, Ints axes, Shape lengths, bool inverse, bool onesided, std::string_view norm) {
  require(!axes.empty() && (lengths.empty() || lengths.size() == axes.size()), "its sizes do not suit its axes");
  axes = resolve_axes(axes, x.rank() - 1);
  lengths.resize(axes.size(), -1);
  Dim cells = 1;
  for (size_t step = 0; step < axes.size(); ++step) {
    const size_t i = inverse ? step : axes.size() - 1 - step;
    const auto axis = static_cast<int>(axes[i]);
    const bool is_halved = onesided && i + 1 == axes.size();
    const Dim length = lengths[i] != -1 ? lengths[i] : is_halved && inverse ? (x.dim(axis) - 1) * 2 : x.dim(axis);
    x = fourier_transform(b, x, {axis, length, inverse, is_halved});
    cells = cells * length;
  }
  return normalized(b, onesided && inverse ? b.squeeze(x, {-1}) : x, norm, inverse, cells);
}

// fft_fft, fft_irfft2, fft_rfftn and so on.
template <bool Inverse, bool Onesided>
Outcome import_fft(Builder& b, Call& c) {
  const Value x = signal_of(b, c);
  const char count = parse_target(c.node.type).op.back();
  const Shape lengths = c.sizes(count == 't' ? "n" : "s");
  const int64_t usual = count == 't' ? 1 : count == '2' ? 2 : lengths.empty() ? x.rank() - 1 : std::ssize(lengths);
  const Ints axes = c.has("dim") ? c.integers("dim") : axis_range(-usual, 0);
  return transformed(b, x, axes, lengths, Inverse, Onesided, c.text("norm", "backward"));
}

// Core ATen's three forms. Their "normalization" divides by 1, by the root of the number of cells, or by that number.
Outcome import_core_fft(Builder& b, Call& c) {
  const bool gives_real = c.has("last_dim_size");
  const bool inverse = gives_real || !c.flag("forward", true);
  const Ints axes = c.integers("dim");
  Shape lengths(axes.size(), -1);
  if (gives_real && !axes.empty()) lengths.back() = c.size("last_dim_size");
  const int64_t division = c.integer("normalization");
  const char* norm = division == 1 ? "ortho" : (division == 2) == inverse ? "backward" : "forward";
  return transformed(b, signal_of(b, c), axes, lengths, inverse, gives_real || c.flag("onesided"), norm);
}

Outcome import_stft(Builder& b, Call& c) {
  if (c.node.type != "aten.stft" || c.flag("align_to_window") || !c.node.attributes.texts(kComplexOperands).empty()) {
    return refuse("only torch.stft of a real signal, without align_to_window, is supported");
  }
  c.ignore({"return_complex"});  // both forms are stored alike here
  const int64_t length = transform_length(c.size("n_fft"));
  const int64_t width = c.integer("win_length", length);
  require(width > 0 && width <= length, "win_length is {}, and n_fft {}", width, length);
  const Value x = b.unsqueeze(b.with_rank(c.self(), 2), {2});
  const Value given = c.has("window") ? c.operand("window", x.dtype()) : b.full({width}, 1, x.dtype());
  const Value window = b.pad(given, {(length - width) / 2}, {(length - width + 1) / 2});
  Value y = short_time_transform(b, x, window, length, c.integer("hop_length", length / 4), c.flag("onesided", true));
  y = b.transpose(normalized(b, y, c.flag("normalized") ? "ortho" : "backward", false, length), {0, 2, 1, 3});
  return c.self().rank() == 1 ? b.squeeze(y, {0}) : y;
}

Outcome import_real(Builder& b, Call& c) { return parts_of(b, c, "self").real; }

}  // namespace

Outcome import_complex_op(Builder& b, Call& c, const std::string& op) {
  if (op.starts_with("fft_") || op.starts_with("_fft_") ||
      is_among(op, {"complex", "imag", "polar", "real", "stft", "view_as_complex", "view_as_real"})) {
    return import_op(b, c, op);
  }
  if (is_among(op,
               {"alias", "chunk", "clone", "contiguous", "detach", "expand", "flatten", "narrow", "permute", "reshape",
                "select", "slice", "split", "split_with_sizes", "squeeze", "transpose", "unsqueeze", "view"})) {
    return on_each_part(b, c, op);
  }
  if (op == "sym_size") return b.dim(c.self().dim(c.axis("dim", c.self().rank() - 1)));
  if (!is_among(op, {"abs", "add", "angle", "mul", "sub"})) return refuse("it is not supported on complex numbers");
  const Parts x = parts_of(b, c, "self");
  if (op == "angle") return b.binary(BinaryFn::atan2, x.imaginary, x.real);
  if (op == "abs") return b.unary(UnaryFn::sqrt, b.plus(b.times(x.real, x.real), b.times(x.imaginary, x.imaginary)));
  const Parts y = parts_of(b, c, "other");
  if (op == "mul") return product_of(b, x, y);
  const BinaryFn fn = op == "add" ? BinaryFn::add : BinaryFn::sub;
  return from_parts(b, b.binary(fn, x.real, y.real), b.binary(fn, x.imaginary, y.imaginary));
}

Converters complex_ops() {
  return {
      {"angle", [](Builder&, Call&) -> Outcome { return refuse("it is supported only on complex numbers"); }},
      {"complex", [](Builder& b, Call& c) -> Outcome { return from_parts(b, c.tensor("real"), c.tensor("imag")); }},
      {"_fft_c2c _fft_c2r _fft_r2c", import_core_fft},
      {"fft_fft fft_fft2 fft_fftn", import_fft<false, false>},
      {"fft_ifft fft_ifft2 fft_ifftn", import_fft<true, false>},
      {"fft_irfft fft_irfft2 fft_irfftn", import_fft<true, true>},
      {"fft_rfft fft_rfft2 fft_rfftn", import_fft<false, true>},
      {"imag", [](Builder& b, Call& c) -> Outcome { return parts_of(b, c, "self").imaginary; }},
      {"polar", import_polar},
      {"real", import_real},
      {"stft", import_stft},
      {"view_as_complex view_as_real", [](Builder&, Call& c) -> Outcome { return c.self(); }},
  };
}

}  // namespace opfit::torch
