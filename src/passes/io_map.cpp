#include "passes/io_map.h"

#include <algorithm>

#include "ops/movement.h"
#include "support/words.h"

namespace opfit {
namespace {

bool computes(const Preprocessing& steps) { return !steps.mean.empty() || !steps.scale.empty(); }

bool is_recoded(const PortChange& change) {
  if (change.before.dtype == DType::unknown || change.after.dtype == DType::unknown) return false;
  if (change.before.dtype != change.after.dtype) return true;
  return !change.before.quantization.empty() && !change.after.quantization.empty() && change.before != change.after;
}

Tensor reversed(const Tensor& x, int axis) {
  if (x.count() == 0) return x;
  Ints strides = strides_of(x.shape());
  const int64_t offset = (x.shape().at(axis) - 1) * strides[axis];
  strides[axis] = -strides[axis];
  return x.strided(x.shape(), strides, offset).with_quantization(x.quantization());
}

// (x - mean) / scale, or the x that gives these values.
Tensor normalized(const Tensor& x, const Preprocessing& steps, bool undo) {
  std::vector<float> values = x.floats();
  const int64_t stride = steps.channel_axis ? strides_of(x.shape()).at(*steps.channel_axis) : 1;
  const auto of_channel = [&](const Floats& numbers, size_t i, float fallback) {
    return numbers.empty() ? fallback : numbers[i / stride % numbers.size()];
  };
  for (size_t i = 0; i < values.size(); ++i) {
    const float mean = of_channel(steps.mean, i, 0);
    const float scale = of_channel(steps.scale, i, 1);
    values[i] = undo ? values[i] * scale + mean : (values[i] - mean) / scale;
  }
  return Tensor::of(x.shape(), values);
}

// The output as it was before it was multiplied by the factors, or else after.
Tensor rescaled(const Tensor& x, const PortChange& change, bool undo) {
  return normalized(x, {.scale = change.factors, .channel_axis = change.factor_axis}, !undo);
}

Tensor joined_pieces(const PortChange& change, const Tensors& outputs) {
  Tensors pieces;
  for (const Encoding& encoding : change.pieces)
    pieces.push_back(outputs.at(change.index + pieces.size()).with_quantization(encoding.quantization).real());
  return Op(Concat{change.split_axis}).run(pieces)[0];
}

}  // namespace

bool PortChange::is_plain() const {
  return !perm && pieces.empty() && factors.empty() && !is_recoded(*this) && !computes(preprocessing) &&
         !preprocessing.reverse_channels;
}

Tensor PortChange::forward(const Tensor& old_value) const {
  Tensor x = old_value.with_quantization(before.quantization);
  if (computes(preprocessing)) x = normalized(x, preprocessing, true);
  if (preprocessing.reverse_channels) x = reversed(x, preprocessing.channel_axis.value());
  if (!factors.empty()) x = rescaled(x, *this, false);
  if (perm) x = x.transposed(*perm);
  return computes(preprocessing) || !factors.empty() || is_recoded(*this) ? x.converted(after) : x;
}

Tensor PortChange::backward(const Tensor& new_value) const {
  if (is_plain() || (perm && perm->rank() != new_value.rank())) return new_value;
  const bool converts = computes(preprocessing) || !factors.empty() || is_recoded(*this);
  Tensor x = new_value.with_quantization(converts ? after.quantization : Quantization());
  if (perm) x = x.transposed(perm->inverse());
  if (!factors.empty()) x = rescaled(x, *this, true);
  if (preprocessing.reverse_channels) x = reversed(x, preprocessing.channel_axis.value());
  if (computes(preprocessing)) x = normalized(x, preprocessing, false);
  return converts ? x.converted(before) : x;
}

IoMap IoMap::identity(size_t input_count, size_t output_count) {
  IoMap io_map;
  for (size_t i = 0; i < input_count; ++i) io_map.inputs.push_back({i});
  for (size_t i = 0; i < output_count; ++i) io_map.outputs.push_back({i});
  return io_map;
}

Tensors IoMap::to_changed_inputs(const Tensors& reference_inputs) const {
  Tensors result(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) result.at(inputs[i].index) = inputs[i].forward(reference_inputs.at(i));
  return result;
}

Tensors IoMap::to_reference_inputs(const Tensors& changed_inputs) const {
  Tensors result;
  for (const PortChange& change : inputs) result.push_back(change.backward(changed_inputs.at(change.index)));
  return result;
}

Tensors IoMap::to_reference_outputs(const Tensors& changed_outputs) const {
  size_t count = 0;
  for (const PortChange& change : outputs) count += std::max<size_t>(change.pieces.size(), 1);
  require(changed_outputs.size() == count, "it gives {}, not {}", counted(changed_outputs.size(), "output"), count);
  Tensors result;
  for (const PortChange& change : outputs) {
    result.push_back(change.backward(change.pieces.empty() ? changed_outputs[change.index]
                                                           : joined_pieces(change, changed_outputs)));
  }
  return result;
}

}  // namespace opfit
