#include "formats/common/pixel_scaling.h"

#include <algorithm>
#include <cmath>

#include "support/words.h"

namespace opfit {
namespace {

namespace key = metadata_key;

std::string text_of(const Floats& numbers) {
  Strings words;
  for (const float number : numbers) words.push_back(fmt::format("{}", number));
  return join(words, " ");
}

}  // namespace

std::optional<PixelScaling> checked_scaling(const Floats& mean, const Floats& scale, const char* origin) {
  const auto is_finite = [](float number) { return std::isfinite(number); };
  if ((mean.empty() && scale.empty()) || !std::ranges::all_of(mean, is_finite) ||
      !std::ranges::all_of(scale, is_finite) || std::ranges::count(scale, 0.0F) > 0) {
    return std::nullopt;
  }
  return PixelScaling{
      .mean = mean.empty() ? Floats{0} : mean, .scale = scale.empty() ? Floats{1} : scale, .origin = origin};
}

Floats numbers_in(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '[' || c == ']' || c == ','; }, ' ');
  Floats numbers;
  for (const std::string& word : words_of(text))
    numbers.push_back(static_cast<float>(parse_number(word).value_or(NAN)));
  return numbers;
}

std::optional<PixelScaling> model_info_scaling(const Metadata& metadata) {
  std::optional<PixelScaling> scaling = checked_scaling(numbers_in(value_of(metadata, key::kMeans)),
                                                        numbers_in(value_of(metadata, key::kScales)), "model_info");
  const std::string order = lowercase(value_of(metadata, key::kTakesRgb));
  if (scaling && !order.empty()) scaling->is_rgb = order == "true" || order == "yes";
  return scaling;
}

void set_model_info_scaling(Metadata& metadata, const PixelScaling& scaling) {
  metadata[key::kMeans] = text_of(scaling.mean);
  metadata[key::kScales] = text_of(scaling.scale);
  if (scaling.is_rgb) metadata[key::kTakesRgb] = *scaling.is_rgb ? "True" : "False";
}

}  // namespace opfit
