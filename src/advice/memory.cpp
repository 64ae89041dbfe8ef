#include "advice/memory.h"

#include <cmath>

#include "support/byte_sizes.h"

namespace opfit {
namespace {

// The axis of the height, if the input looks like a batch of pictures.
std::optional<size_t> height_axis(const Type& input) {
  constexpr int64_t kMostChannels = 4;
  if (input.rank() != 4 || !is_known({input.shape.begin() + 1, input.shape.end()})) return std::nullopt;
  if (input.dim(3).value() <= kMostChannels) return 1;
  return input.dim(1).value() <= kMostChannels ? std::optional<size_t>(2) : std::nullopt;
}

// Memory goes roughly with the picture's area, so each try corrects the sides by what the last one was over.
std::optional<FixedShape> smaller_picture(const Question& question, const DryRun& best, int64_t limit) try {
  constexpr int kMostTries = 3;
  const InputSpecs& inputs = best.compiled->imported_inputs;
  const std::optional<size_t> height = inputs.size() == 1 ? height_axis(inputs[0].type) : std::nullopt;
  if (!height || best.options.edits.are_ports_settled) return std::nullopt;

  FixedShape shape{inputs[0].name};
  for (const Dim size : inputs[0].type.shape) shape.sizes.push_back(size.is_known() ? size.value() : 1);
  int64_t excess = best.partition.excess_bytes;
  for (int tries = 0; tries < kMostTries && excess > 0; ++tries) {
    const double ratio = std::sqrt(static_cast<double>(limit) / static_cast<double>(limit + excess));
    for (const size_t axis : {*height, *height + 1}) {
      constexpr int64_t kLargestStride = 32;  // of most networks
      shape.sizes[axis] = static_cast<int64_t>(static_cast<double>(shape.sizes[axis]) * ratio) / kLargestStride;
      shape.sizes[axis] *= kLargestStride;
      if (shape.sizes[axis] == 0) return std::nullopt;
    }
    CompileOptions options = best.options;
    options.edits.shapes = {shape};
    const DryRun run = dry_run(question, options);
    if (run.partition.runs) return shape;
    excess = run.partition.excess_bytes;
  }
  return std::nullopt;
} catch (const BadInput&) {
  return std::nullopt;
}

}  // namespace

Strings memory_advice(const Question& question, const DryRun& best) {
  if (best.partition.excess_bytes == 0) return {};
  const int64_t limit = best.options.memory_limit.value_or(0);
  Strings advice{fmt::format("The smallest form that opfit found{} needs {}.",
                             best.options.calibration.guess_ranges ? ", which is calibrated," : "",
                             memory_text(limit + best.partition.excess_bytes))};
  if (const std::optional<FixedShape> shape = smaller_picture(question, best, limit)) {
    Strings sizes;
    for (const int64_t size : shape->sizes) sizes.push_back(std::to_string(size));
    advice.push_back(fmt::format("With --shape {}={} it is within the limit. Measure its accuracy at that size.",
                                 shape->input, join(sizes, ",")));
  }
  return advice;
}

}  // namespace opfit
