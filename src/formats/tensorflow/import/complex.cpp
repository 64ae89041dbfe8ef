#include <algorithm>
#include <set>

#include "formats/common/fourier.h"
#include "formats/tensorflow/import/families.h"

// Complex numbers and Fourier transforms.
namespace opfit::tensorflow::importing {
namespace {

struct Complex {
  Value real, imaginary;
};

bool names_complex(const Node& n, std::string_view attribute) {
  const Attribute* found = n.attributes.find(attribute);
  const auto* name = found ? std::get_if<std::string>(&found->value) : nullptr;
  return name && name->starts_with("complex");
}

// Whether a result reaches an output through nodes that only pass values on, such as Identity and calls.
bool leaves_graph(const Node& n) {
  Values open = n.outputs;
  std::set<const Node*> seen;
  while (!open.empty()) {
    const Value x = open.back();
    open.pop_back();
    if (x.is_output()) return true;
    for (const Node* user : x.users()) {
      if (!is_ordinary(*user) && seen.insert(user).second)
        open.insert(open.end(), user->outputs.begin(), user->outputs.end());
    }
  }
  return false;
}

void require_complex_stays_inside(const Node& n) {
  require(
      !leaves_graph(n),
      "its complex result leaves the graph, and only real numbers can; end the model at its real and imaginary parts");
}

Value as_pairs(Builder& b, Value z) {
  if (z.is_float()) {
    require(z.rank() > 0 && z.dim(-1) == 2, "it takes {} in place of complex numbers", z.type());
    return z;
  }
  require(z.is_constant() && (z.dtype() == DType::complex64 || z.dtype() == DType::complex128),
          "it takes {}, but complex numbers must be made inside the model", z.type());
  Ints shape = z.constant().shape();
  shape.push_back(2);
  return b.constant(
      Tensor::copy_of(z.dtype() == DType::complex64 ? DType::float32 : DType::float64, shape, z.constant().bytes()));
}

Complex parts_of(Builder& b, Value z) {
  z = as_pairs(b, z);
  const auto* stack = z.made_by<Concat>();
  const bool is_stack = stack && stack->axis == z.rank() - 1 && z.producer()->inputs.size() == 2;
  const auto part = [&](int index) {
    return is_stack ? b.squeeze(z.producer()->input(index), {-1}) : b.pick(z, -1, index);
  };
  return {part(0), part(1)};
}

Value paired(Builder& b, const Node& n, const Complex& z) {
  require_complex_stays_inside(n);
  const Value real = b.broadcast_to(z.real, z.imaginary.shape());
  return b.stack({real, b.broadcast_to(z.imaginary, real.shape())}, -1);
}

bool is_zero(Value x) {
  while (x.made_by<Broadcast>() || x.made_by<Reshape>()) x = x.producer()->input(0);
  return known_scalar(x) == 0.0;
}

// Many complex numbers are real ones that were cast, so terms that are known to be zero are left out.
Complex product_of(Builder& b, const Complex& x, const Complex& y) {
  if (is_zero(y.imaginary)) return {b.times(x.real, y.real), b.times(x.imaginary, y.real)};
  if (is_zero(x.imaginary)) return product_of(b, y, x);
  return {b.minus(b.times(x.real, y.real), b.times(x.imaginary, y.imaginary)),
          b.plus(b.times(x.real, y.imaginary), b.times(x.imaginary, y.real))};
}

Value squared_magnitude(Builder& b, const Complex& z) {
  return b.plus(b.times(z.real, z.real), b.times(z.imaginary, z.imaginary));
}

Complex conjugate_of(Builder& b, const Complex& z) { return {z.real, b.unary(UnaryFn::neg, z.imaginary)}; }

Complex quotient_of(Builder& b, const Complex& x, const Complex& y) {
  const bool is_real = is_zero(y.imaginary);
  const Complex top = is_real ? x : product_of(b, x, conjugate_of(b, y));
  const Value bottom = is_real ? y.real : squared_magnitude(b, y);
  return {b.divide(top.real, bottom), b.divide(top.imaginary, bottom)};
}

Complex exponential_of(Builder& b, const Complex& z) {
  const Value radius = b.unary(UnaryFn::exp, z.real);
  return {b.times(radius, b.unary(UnaryFn::cos, z.imaginary)), b.times(radius, b.unary(UnaryFn::sin, z.imaginary))};
}

Outcome import_complex_cast(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Complex z = names_complex(n, "SrcT") ? parts_of(b, x) : Complex{x, b.scalar(0)};
  if (!names_complex(n, "DstT")) {
    const DType to = type_attribute(n, "DstT");
    return to == DType::boolean ? refuse("it casts complex numbers to booleans") : b.cast(z.real, to);
  }
  const DType precision = n.attributes.text("DstT") == "complex64" ? DType::float32 : DType::float64;
  return paired(b, n, {b.cast(z.real, precision), b.cast(z.imaginary, precision)});
}

// Runs an op's converter on the real or the imaginary parts alone. Its other operands are integers or booleans.
Values on_part(Builder& b, const Node& n, const CheckedConverter& converter, Value Complex::* part) {
  Node half = n;
  for (Value& x : half.inputs) {
    if (!is_integer(x.dtype()) && x.dtype() != DType::boolean) x = parts_of(b, x).*part;
  }
  const Outcome outcome = converter.import_ops(b, half);
  require(!outcome.refused, "{}", outcome.reason);
  return outcome.values;
}

Outcome import_complex(Builder& b, const Node& n) { return paired(b, n, {n.input(0), n.input(1)}); }
Outcome import_real(Builder& b, const Node& n) { return parts_of(b, n.input(0)).real; }
Outcome import_imag(Builder& b, const Node& n) { return parts_of(b, n.input(0)).imaginary; }
Outcome import_conj(Builder& b, const Node& n) { return paired(b, n, conjugate_of(b, parts_of(b, n.input(0)))); }

Outcome import_complex_abs(Builder& b, const Node& n) {
  return b.unary(UnaryFn::sqrt, squared_magnitude(b, parts_of(b, n.input(0))));
}

Outcome import_angle(Builder& b, const Node& n) {
  const Complex z = parts_of(b, n.input(0));
  return b.binary(BinaryFn::atan2, z.imaginary, z.real);
}

template <int Axes, bool Inverse>
Outcome import_fft(Builder& b, const Node& n) {
  require_complex_stays_inside(n);
  Value z = as_pairs(b, n.input(0));
  for (int axis = -Axes; axis < 0; ++axis)
    z = fourier_transform(b, z, {.axis = resolve_axis(axis, z.rank() - 1), .inverse = Inverse});
  return z;
}

Shape fft_lengths(Builder& b, const Node& n, size_t count) {
  Shape lengths = b.to_dims(n.input(1), true);
  require(lengths.size() == count, "it has {} lengths, not {}", lengths.size(), count);
  return lengths;
}

template <int Axes>
Outcome import_rfft(Builder& b, const Node& n) {
  require_complex_stays_inside(n);
  const int rank = n.input(0).rank();
  const Shape lengths = fft_lengths(b, n, Axes);
  const Value z =
      fourier_transform(b, b.unsqueeze(n.input(0), {-1}), {resolve_axis(-1, rank), lengths.back(), false, true});
  return Axes == 1 ? z : fourier_transform(b, z, {resolve_axis(-2, rank), lengths[0]});
}

template <int Axes>
Outcome import_irfft(Builder& b, const Node& n) {
  Value z = as_pairs(b, n.input(0));
  const int rank = z.rank() - 1;
  const Shape lengths = fft_lengths(b, n, Axes);
  if (Axes == 2) z = fourier_transform(b, z, {resolve_axis(-2, rank), lengths[0], true});
  return b.squeeze(fourier_transform(b, z, {resolve_axis(-1, rank), lengths.back(), true, true}), {-1});
}

}  // namespace

bool handles_complex(const Node& n) {
  static const CheckedConverters own = complex_converters();
  const bool is_named = names_complex(n, "T") || names_complex(n, "Tparams") || names_complex(n, "SrcT") ||
                        names_complex(n, "DstT") || names_complex(n, "Tout") || names_complex(n, "dtype");
  return is_named && std::ranges::count(own, std::string_view(n.type), &CheckedConverter::op) == 0;
}

Outcome import_on_complex(Builder& b, const Node& n, const CheckedConverter& converter) {
  static const std::set<std::string_view> about_shape{"Rank", "Shape", "ShapeN", "Size"};
  static const std::set<std::string_view> partwise{
      "Add",          "AddN", "AddV2", "BroadcastTo", "ConcatV2",  "ExpandDims", "Fill",     "GatherV2", "Mean",
      "Neg",          "Pack", "Pad",   "Reshape",     "ReverseV2", "SelectV2",   "Slice",    "Split",    "Squeeze",
      "StridedSlice", "Sub",  "Sum",   "Tile",        "Transpose", "Unpack",     "ZerosLike"};
  const auto operand = [&](size_t index) { return parts_of(b, n.input(index)); };
  if (n.type == "Cast") return import_complex_cast(b, n);
  if (n.type == "Mul") return paired(b, n, product_of(b, operand(0), operand(1)));
  if (n.type == "RealDiv") return paired(b, n, quotient_of(b, operand(0), operand(1)));
  if (n.type == "Exp") return paired(b, n, exponential_of(b, operand(0)));
  if (about_shape.contains(n.type)) return on_part(b, n, converter, &Complex::real);
  if (!partwise.contains(n.type)) return refuse("it is not supported on complex numbers");

  Values results = on_part(b, n, converter, &Complex::real);
  const Values imaginary = on_part(b, n, converter, &Complex::imaginary);
  for (size_t i = 0; i < results.size(); ++i) results[i] = paired(b, n, {results[i], imaginary.at(i)});
  return results;
}

CheckedConverters complex_converters() {
  return {
      {"Angle", import_angle},       {"Complex", import_complex},     {"ComplexAbs", import_complex_abs},
      {"Conj", import_conj},         {"FFT", import_fft<1, false>},   {"FFT2D", import_fft<2, false>},
      {"IFFT", import_fft<1, true>}, {"IFFT2D", import_fft<2, true>}, {"IRFFT", import_irfft<1>},
      {"IRFFT2D", import_irfft<2>},  {"Imag", import_imag},           {"RFFT", import_rfft<1>},
      {"RFFT2D", import_rfft<2>},    {"Real", import_real},
  };
}

}  // namespace opfit::tensorflow::importing
