#include "draft.h"

#include <algorithm>
#include <cmath>

namespace opfit::testing {
namespace {

constexpr int64_t kMostElements = 6000;

bool is_among(DType dtype, DTypes dtypes) {
  const bool is_wide_integer = dtype == DType::int32 || dtype == DType::int64;  // narrow ones would overflow
  switch (dtypes) {
    case DTypes::floats:
      return dtype == DType::float32;
    case DTypes::integers:
      return is_wide_integer;
    case DTypes::numbers:
      return dtype == DType::float32 || is_wide_integer;
    case DTypes::booleans:
      return dtype == DType::boolean;
    default:
      return true;
  }
}

Shape substituted(Shape shape, const Bindings& sizes) {
  for (Dim& size : shape) size = size.substituted(sizes);
  return shape;
}

}  // namespace

Draft::Draft(Random& random, bool is_dynamic, bool is_quantized)
    : r(random), is_dynamic_(is_dynamic), is_quantized_(is_quantized) {}

int64_t Draft::least(Dim size) const {
  return std::min(size.substituted(sizes_[0]).value(), size.substituted(sizes_[1]).value());
}

DType Draft::dtype_among(DTypes dtypes) {
  if (dtypes == DTypes::booleans) return DType::boolean;
  if (dtypes == DTypes::floats || (dtypes != DTypes::integers && (is_quantized_ || r.chance(0.65))))
    return DType::float32;
  if (dtypes == DTypes::any && r.chance()) return r.one_of({DType::int8, DType::uint8, DType::int16, DType::boolean});
  return r.one_of({DType::int32, DType::int64});
}

Value Draft::input(const Type& type, double low, double high) {
  inputs_.push_back({type, low, high});
  return b.input(type, fmt::format("input_{}", inputs_.size() - 1));
}

Value Draft::fresh(const Want& want) {
  const int64_t rank = r.between(want.least_rank, want.most_rank);
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t smallest = axis == 0 && rank > 2 ? 1 : want.least_size;
    const int64_t size = r.between(smallest, smallest + (rank > 4 || smallest < want.least_size ? 2 : 4));
    shape.push_back(size);
    if (!is_dynamic_ || axis == want.fixed_axis || r.chance(0.6)) continue;
    shape.back() = Dim::input_symbol(fmt::format("size_{}", sizes_[0].size()));
    sizes_[0][shape.back()] = size;
    sizes_[1][shape.back()] = size + r.between(1, 3);
  }
  return input({dtype_among(want.dtypes), shape}, std::isinf(want.low) ? -3 : want.low,
               std::isinf(want.high) ? 3 : want.high);
}

Value Draft::suited(Value x, const Want& want) {
  if (x.rank() > 0 && want.most_rank == 0) return {};
  while (x.rank() < want.least_rank) x = b.unsqueeze(x, {r.between(0, x.rank())});
  while (x.rank() > want.most_rank) {
    Shape shape = x.shape();
    const int axis = r.axis(x.rank() - 1);
    shape[axis + 1] = shape[axis] * shape[axis + 1];
    shape.erase(shape.begin() + axis);
    x = b.reshape(x, shape);
  }
  if (want.fixed_axis >= 0 && !x.dim(want.fixed_axis).is_known()) return {};
  if (!is_among(x.dtype(), want.dtypes)) {
    if (x.is_float() || want.dtypes == DTypes::booleans) return {};
    x = b.cast(x, dtype_among(want.dtypes));
  }
  return x.dtype() == DType::boolean ? x : b.clip(x, want.low, want.high);
}

Value Draft::take(const Want& want) {
  for (auto result = results_.rbegin(); result != results_.rend(); ++result) {
    if ((want.exact && !result->is_exact) || r.chance(0.15)) continue;
    if (const Value x = suited(result->value, want)) {
      result->is_taken = true;
      took_only_exact_ = took_only_exact_ && result->is_exact;
      return x;
    }
  }
  return fresh(want);
}

Value Draft::operand(const Type& type, double low, double high) {
  return type.is_static() && r.chance() ? b.constant(r.tensor(type, low, high)) : input(type, low, high);
}

Value Draft::beside(Value x, double low, double high) {
  Shape shape = x.shape();
  const double share = r.one_of({0.0, 0.5, 1.0});
  for (Dim& size : shape) size = r.chance(share) ? 1 : size;
  return operand({x.dtype(), shape}, low, high);
}

Value Draft::weights(const Ints& shape, double spread) { return b.constant(r.floats(shape, -spread, spread)); }

Value Draft::indices(const Shape& shape, Dim size, bool wraps) {
  const auto count = static_cast<double>(least(size));
  return operand({r.one_of({DType::int32, DType::int64}), shape}, wraps ? -count : 0, count - 1);
}

void Draft::offer(Value result, bool is_exact) {
  const int64_t count = result.type().count().substituted(sizes_[1]).value();
  require(count <= kMostElements && least(result.type().count()) > 0 && !result.is_constant(),
          "the result is unsuitable");
  results_.push_back({result, is_exact && took_only_exact_ && !is_quantized_});
  took_only_exact_ = true;
}

Graph Draft::finish() {
  Values outputs;
  for (const Result& result : results_) {
    if (!result.is_taken) outputs.push_back(result.value);
  }
  outputs.insert(outputs.end(), ends_.begin(), ends_.end());
  return b.finish(outputs);
}

std::vector<Tensors> Draft::samples() {
  std::vector<Tensors> samples(sizes_[0].empty() ? 1 : 2);
  for (size_t i = 0; i < samples.size(); ++i) {
    for (const auto& [type, low, high] : inputs_) {
      samples[i].push_back(r.tensor(type.with_shape(substituted(type.shape, sizes_[i])), low, high));
    }
  }
  return samples;
}

}  // namespace opfit::testing
