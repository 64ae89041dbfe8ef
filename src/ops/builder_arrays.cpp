#include <algorithm>
#include <cmath>

#include "ops/builder.h"

// The NumPy-like half of Builder.
namespace opfit {
namespace {

Values with_one_rank(Builder& b, Values values) {
  int rank = 0;
  for (const Value value : values) rank = std::max(rank, value.rank());
  for (Value& value : values) value = b.with_rank(value, rank);
  return values;
}

Value resolved(Builder& b, Operand operand, Operand other) {
  if (operand.value) return operand.value;
  return other.value ? b.like(other.value, operand.number) : b.scalar(operand.number);
}

}  // namespace

Value Builder::scalar(double number, DType dtype) { return constant(Tensor::scalar(dtype, number)); }

Value Builder::ints(const Ints& numbers, DType dtype) { return constant(Tensor::of_ints(numbers, dtype)); }

Value Builder::like(Value other, double number) {
  if (!other.is_quantized()) return scalar(number, other.dtype());
  require(std::isfinite(number), "{} cannot be quantized", number);
  // Quantizes on the range from zero to the number, as other converters do, so that it is stored exactly.
  const DType dtype = other.dtype();
  const int64_t zero_point = byte_size(dtype) > 1 ? 0 : number < 0 ? highest(dtype) : lowest(dtype);
  const auto steps = static_cast<double>(byte_size(dtype) > 1 ? highest(dtype) : highest(dtype) - lowest(dtype));
  const float scale = number == 0 ? other.quantization().scales[0] : static_cast<float>(std::abs(number) / steps);
  return constant(
      Tensor::scalar(DType::float32, number).converted({dtype, Quantization::per_tensor(scale, zero_point)}));
}

Value Builder::full(const Shape& shape, double number, DType dtype) {
  return broadcast_to(scalar(number, dtype), shape);
}

Value Builder::dims(const Shape& values, DType dtype) {
  if (is_known(values)) return ints(to_ints(values), dtype);
  return add(Dims{dtype, {std::ssize(values)}, values}, Values{});
}

Value Builder::dim(Dim value, DType dtype) {
  if (value.is_known()) return constant(Tensor::of_ints({value.value()}, dtype).reshaped({}));
  return add(Dims{dtype, {}, {value}}, Values{});
}

Value Builder::iota(Dim count, DType dtype) { return add(Iota{count, dtype}, Values{}); }

// For integers, (x - x mod y) / y would wrap near the ends of the range. The two remainders differ by 0 or by y.
Value Builder::floor_of_quotient(Value x, Value y) {
  const Value quotient = divide(x, y);
  if (x.is_float()) return unary(UnaryFn::floor, quotient);
  const Value rest = minus(x, times(quotient, y));
  return minus(quotient, divide(minus(binary(BinaryFn::floor_mod, x, y), rest), y));
}

Value Builder::unary(UnaryFn fn, Value x, const Encoding& result) { return add(Unary{fn}, x, result); }

Value Builder::binary(BinaryFn fn, Operand a, Operand b, const Encoding& result) {
  return add(Binary{fn}, with_one_rank(*this, {resolved(*this, a, b), resolved(*this, b, a)}), result);
}

Value Builder::select(Value condition, Operand if_true, Operand if_false) {
  return add(Select{},
             with_one_rank(*this, {condition, resolved(*this, if_true, if_false), resolved(*this, if_false, if_true)}));
}

Value Builder::clip(Value x, double low, double high) { return add(Clip{low, high}, x); }

Value Builder::cast(Value x, DType to) { return x.dtype() == to && !x.is_quantized() ? x : add(Cast{to}, x); }

Value Builder::dequantize(Value x) { return x.is_quantized() ? add(Dequantize{}, x) : x; }

Value Builder::convert(Value x, const Encoding& to) {
  if (x.encoding() == to) return x;
  if (to.quantization.empty()) return cast(dequantize(x), to.dtype);
  return add(Quantize{to}, x.is_quantized() ? x : cast(x, DType::float32));
}

Value Builder::reshape(Value x, const Shape& shape) {
  Shape sizes = shape;
  if (const auto open = std::find(sizes.begin(), sizes.end(), Dim(-1)); open != sizes.end()) {
    *open = 1;
    require(std::find(open, sizes.end(), Dim(-1)) == sizes.end(), "the shape {} has more than one -1", shape);
    require(product(sizes) != 0, "the shape {} has both 0 and -1", shape);
    *open = floor_div(x.type().count(), product(sizes));
  }
  return add(Reshape{std::move(sizes)}, x);
}

Value Builder::squeeze(Value x, const Ints& axes) {
  Shape shape = x.shape();
  const Ints sorted = sorted_axes(axes, x.rank());
  for (auto axis = sorted.rbegin(); axis != sorted.rend(); ++axis) {
    require(may_equal(shape[*axis], 1), "axis {} of {} cannot be squeezed", *axis, x.shape());
    shape.erase(shape.begin() + *axis);
  }
  return reshape(x, shape);
}

Value Builder::unsqueeze(Value x, const Ints& axes) {
  const Ints sorted = sorted_axes(axes, x.rank() + static_cast<int>(axes.size()));
  require(sorted.size() == axes.size(), "the axes {} repeat", axes);
  Shape shape = x.shape();
  for (const int64_t axis : sorted) shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Value Builder::with_rank(Value x, int rank) {
  require(rank >= x.rank(), "{} has a rank above {}", x.type(), rank);
  return rank == x.rank() ? x : unsqueeze(x, axis_range(0, rank - x.rank()));
}

Value Builder::along_axis(Value vector, int axis, int rank) {
  Shape shape(rank, 1);
  shape[resolve_axis(axis, rank)] = vector.type().count();
  return reshape(vector, shape);
}

Value Builder::transpose(Value x, const Perm& perm) { return add(Transpose{perm}, x); }

Value Builder::slice(Value x, int axis, Range range) {
  Slice op = Slice::whole(x.shape());
  op.ranges[resolve_axis(axis, x.rank())] = range;
  return add(op, x);
}

Value Builder::pick(Value x, int axis, Dim index) {
  return squeeze(slice(x, axis, index.high() < 0 ? index + x.dim(axis) : index, 1), {axis});
}

Value Builder::reverse(Value x, int axis) {
  return x.dim(axis) == 0 ? x : slice(x, axis, Range{x.dim(axis) - 1, x.dim(axis), -1});
}

Values Builder::split(Value x, int axis, const Shape& sizes) {
  Values parts;
  Dim start = 0;
  for (const Dim size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start = start + size;
  }
  require(may_equal(start, x.dim(axis)), "parts of {} do not add up to {}", sizes, x.dim(axis));
  return parts;
}

Value Builder::concat(const Values& parts, int axis) {
  require(!parts.empty(), "there is nothing to join");
  return add(Concat{resolve_axis(axis, parts[0].rank())}, parts);
}

Value Builder::stack(const Values& parts, int axis) {
  Values lifted;
  for (const Value part : parts) lifted.push_back(unsqueeze(part, {axis}));
  return concat(lifted, axis);
}

Value Builder::pad(Value x, const Shape& before, const Shape& after, PadMode mode, double value) {
  require(std::ssize(before) == x.rank() && std::ssize(after) == x.rank(), "the padding does not suit rank {}",
          x.rank());
  Slice crop;
  Pad grow{.mode = mode, .value = value};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim start = max(-before[axis], 0);
    crop.ranges.push_back({start, x.dim(axis) - start - max(-after[axis], 0)});
    grow.before.push_back(max(before[axis], 0));
    grow.after.push_back(max(after[axis], 0));
  }
  return add(grow, add(crop, x));
}

Value Builder::broadcast_to(Value x, const Shape& shape) {
  x = with_rank(x, std::max(x.rank(), static_cast<int>(shape.size())));
  Shape sizes = x.shape();
  const size_t first = sizes.size() - shape.size();
  for (size_t i = 0; i < shape.size(); ++i) sizes[first + i] = broadcast(sizes[first + i], shape[i]);
  return add(Broadcast{std::move(sizes)}, x);
}

Value Builder::gather(Value x, Value indices, int axis) {
  return add(Gather{.axis = resolve_axis(axis, x.rank())}, {x, indices});
}

Value Builder::reduce(ReduceFn fn, Value x, const Ints& axes, bool keep_dims, const Encoding& result) {
  if (axes.empty()) return result.quantization.empty() ? x : convert(x, result);
  const Value reduced = add(Reduce{fn, sorted_axes(axes, x.rank())}, x, result);
  return keep_dims ? reduced : squeeze(reduced, axes);
}

Value Builder::matmul(Value a, Value b) {
  require(a.rank() > 0 && b.rank() > 0, "a matrix product cannot take a scalar");
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, {1})), {-1});
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, {0}), b), {-2});
  return add(MatMul{}, b.rank() == 2 ? Values{a, b} : with_one_rank(*this, {a, b}));
}

}  // namespace opfit
