#include <algorithm>
#include <cmath>

#include "passes/boundary.h"
#include "passes/edit.h"
#include "passes/edit/real_port.h"
#include "passes/layout/channel_axis.h"

namespace opfit {
namespace {

constexpr int64_t kColours = 3;

void check_numbers(const Port& port, const Preprocessing& steps) {
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(steps.mean, is_finite) || !std::ranges::all_of(steps.scale, is_finite)) {
    bad_input("the mean and scale of input \"{}\" must be finite numbers", port.name);
  }
  if (std::ranges::count(steps.scale, 0.0F) > 0) {
    bad_input("input \"{}\" is divided by its scale, which therefore cannot be 0", port.name);
  }
}

int checked_channel_axis(const Port& port, const Preprocessing& steps) {
  const Type& type = port.value.type();
  const std::optional<int> given = steps.channel_axis ? steps.channel_axis : find_channel_axis(port.value);
  if (!given)
    bad_input("cannot tell which axis of input \"{}\", {}, holds the channels; give its layout", port.name, type);
  if (*given < -type.rank() || *given >= type.rank()) {
    bad_input("input \"{}\" is {}, so its channels cannot be on axis {}", port.name, type, *given);
  }
  const int axis = resolve_axis(*given, type.rank());
  const Dim channels = type.dim(axis);
  if (steps.reverse_channels && !may_equal(channels, kColours)) {
    bad_input("input \"{}\" has {} channels; only 3 can be reversed", port.name, channels);
  }
  for (const Floats* values : {&steps.mean, &steps.scale}) {
    if (values->size() > 1 && !may_equal(channels, std::ssize(*values))) {
      bad_input("input \"{}\" has {} channels, but {} values are given for them", port.name, channels, values->size());
    }
  }
  return axis;
}

// Reverses the channels last, with the mean and scale reversed to match, so that a convolution can absorb the reversal
// even if it cannot absorb the mean.
Value preprocessed(Builder& b, Value x, const Preprocessing& steps, int axis) {
  const auto per_channel = [&](Floats values) {
    if (values.size() == 1) return b.like(x, values[0]);
    if (steps.reverse_channels) std::ranges::reverse(values);
    return b.along_axis(b.constant(Tensor::of_floats(values).cast(x.dtype())), axis, x.rank());
  };
  if (!steps.mean.empty()) x = b.minus(x, per_channel(steps.mean));
  if (!steps.scale.empty()) x = b.divide(x, per_channel(steps.scale));
  return steps.reverse_channels ? b.reverse(x, axis) : x;
}

}  // namespace

std::optional<int> find_channel_axis(Value input) {
  const Ints axes = channel_axes_of_input(input);
  if (axes.size() == 1) return static_cast<int>(axes[0]);
  const int rank = input.rank();
  if (!axes.empty() || rank < 3 || rank > 5 || std::ranges::count(input.shape(), Dim(kColours)) != 1)
    return std::nullopt;
  for (const int axis : {rank == 3 ? 0 : 1, rank - 1}) {
    if (input.dim(axis) == kColours) return axis;
  }
  return std::nullopt;
}

void add_preprocessing(Model& model, std::string_view input, const Preprocessing& steps) {
  const size_t index = input_index(model.graph, input);
  const Port port = model.graph.inputs()[index];
  const bool computes = !steps.mean.empty() || !steps.scale.empty();
  if (!computes && !steps.reverse_channels) return;
  check_numbers(port, steps);
  Type type = port.value.type();
  const bool dequantizes = computes && !encoding_of_input(port.value).quantization.empty();
  if (!type.is_complete() || (computes && !dequantizes && !is_float(type.dtype))) {
    bad_input("input \"{}\" is {}; preprocessing needs a float or quantized input of known rank", port.name, type);
  }
  const bool by_channel = steps.reverse_channels || steps.mean.size() > 1 || steps.scale.size() > 1;
  const int axis = by_channel ? checked_channel_axis(port, steps) : 0;

  if (dequantizes) type = type.with_dtype(DType::float32);
  adapt_input(model.graph, index, type, [&](Builder& b, Value x) {
    const Value result = preprocessed(b, x, steps, axis);
    return dequantizes ? stored_as_input(b, result, port.value) : result;
  });
  if (dequantizes) {
    model.notes.push_back(fmt::format("The input \"{}\" is now float32, for its mean and scale.", port.name));
  }
}

}  // namespace opfit
