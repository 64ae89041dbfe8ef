#include "data/mean_and_scale.h"

#include <algorithm>

#include "support/error.h"

namespace opfit {
namespace {

std::string list_text(const std::vector<float>& values) {
  std::vector<std::string> parts;
  for (const float value : values) parts.push_back(fmt::format("{:g}", value));
  return join(parts, "/");
}

}  // namespace

std::vector<float> per_channel(const std::vector<float>& values, float fallback, int channels, std::string_view step) {
  if (values.size() <= 1) return std::vector<float>(channels, values.empty() ? fallback : values[0]);
  if (std::ssize(values) != channels) {
    bad_input("--prepare {} has {} values, but the input has {} channels", step, values.size(), channels);
  }
  return values;
}

void describe_scaling(const Preparation& how, std::vector<std::string>& steps) {
  const auto differs = [](const std::vector<float>& values, float neutral) {
    return std::ranges::count(values, neutral) != std::ssize(values);
  };
  if (differs(how.mean, 0)) steps.push_back("minus " + list_text(how.mean));
  if (differs(how.scale, 1)) steps.push_back("divided by " + list_text(how.scale));
}

}  // namespace opfit
