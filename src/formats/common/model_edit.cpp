#include "formats/common/model_edit.h"

#include <algorithm>

namespace opfit {
namespace {

// The scaling that gives `value * factor + shift` where `scaling` gave `value`.
PixelScaling followed_by(const PixelScaling& scaling, const Floats& factor, const Floats& shift) {
  const auto of_channel = [](const Floats& numbers, size_t channel, double fallback) {
    return numbers.empty() ? fallback : numbers[channel % numbers.size()];
  };
  PixelScaling result{.mean = {}, .scale = {}, .is_rgb = scaling.is_rgb};
  for (size_t i = 0; i < std::max({scaling.mean.size(), scaling.scale.size(), factor.size(), shift.size()}); ++i) {
    const double scale = of_channel(scaling.scale, i, 1) / of_channel(factor, i, 1);
    result.scale.push_back(static_cast<float>(scale));
    result.mean.push_back(static_cast<float>(of_channel(scaling.mean, i, 0) - of_channel(shift, i, 0) * scale));
  }
  return result;
}

}  // namespace

const PortEdit* edit_of(const PortEdits& ports, size_t source_index) {
  const auto found = std::ranges::find(ports, std::optional(source_index), &PortEdit::source_index);
  return found == ports.end() ? nullptr : &*found;
}

bool loses_ports(const PortEdits& ports, size_t source_count) {
  return std::ranges::count(ports, std::optional<size_t>(), &PortEdit::source_index) + source_count > ports.size();
}

PixelScaling remaining_scaling(const PixelScaling& scaling, const PortEdit& input) {
  PixelScaling result = followed_by(scaling, input.scale, input.mean);
  if (!input.reverses_channels) return result;
  std::ranges::reverse(result.mean);
  std::ranges::reverse(result.scale);
  if (result.is_rgb) result.is_rgb = !*result.is_rgb;
  return result;
}

PixelScaling remaining_stored_scaling(PixelScaling scaling, const PortEdit& input) {
  if (const Quantization& q = input.before.quantization; q.scales.size() == 1) {
    scaling = followed_by(scaling, {q.scale()}, {-q.scale() * static_cast<float>(q.zero_point())});
  }
  scaling = remaining_scaling(scaling, input);
  if (const Quantization& q = input.after.quantization; q.scales.size() == 1) {
    scaling = followed_by(scaling, {1 / q.scale()}, {static_cast<float>(q.zero_point())});
  }
  return scaling;
}

}  // namespace opfit
