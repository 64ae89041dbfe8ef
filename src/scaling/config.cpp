#include <algorithm>
#include <cmath>

#include "formats/common/json.h"
#include "formats/side_files.h"
#include "scaling/statement.h"

namespace opfit {
namespace {

// Gives the file's keys to `read`.
template <class Statement>
std::optional<Statement> read_config(const Path& model, const char* name,
                                     std::optional<Statement> (*read)(const Json&)) {
  const std::optional<Path> found = side_file({model}, name);
  if (!found) return std::nullopt;
  const Path& path = *found;
  try {
    const Json keys = Json::parse(MappedFile(path).text());
    if (is_too_deep(keys)) bad_input("cannot read {}: it is nested too deeply", path.string());
    std::optional<Statement> statement = read(keys);
    if (statement) statement->origin = path.string();
    return statement;
  } catch (const Json::exception& fault) {
    bad_input("cannot read {}, which says how to prepare the model's data: {}", path.string(), fault.what());
  }
}

bool has(const Json& keys, const char* key) { return keys.contains(key) && !keys[key].is_null(); }

bool is_on(const Json& keys, const char* key, bool fallback) {
  return has(keys, key) ? keys[key].get<bool>() : fallback;
}

// A number or a list, each times `gain` plus `offset`.
Floats numbers(const Json& value, double gain, double offset = 0) {
  Floats result;
  for (const Json& number : value) result.push_back(static_cast<float>(number.get<double>() * gain + offset));
  return result;
}

std::string size_step(const Json& size) {
  if (size.is_number()) return fmt::format("size={}", size.get<int>());
  if (!has(size, "height") || !has(size, "width")) return "";
  return fmt::format("size={}x{}", size["height"].get<int>(), size["width"].get<int>());
}

// Most processors resize the shorter side and cut out the centre, or else stretch.
std::string hub_geometry(const Json& keys) {
  constexpr int kPillowBicubic = 3;
  const Json size = keys.value("size", Json());
  const Json side = size.is_object() ? size.value("shortest_edge", Json()) : size;
  Strings steps;
  if (is_on(keys, "do_center_crop", false) && has(keys, "crop_size")) {
    steps = {size_step(keys["crop_size"]), side.is_number() ? fmt::format("crop={}", side.get<int>()) : "crop"};
  } else if (has(keys, "crop_pct") && side.is_number()) {
    steps = {size_step(side), fmt::format("crop={:.0f}", std::floor(side.get<int>() / keys["crop_pct"].get<double>()))};
  } else if (is_on(keys, "do_resize", true)) {
    steps = {size_step(size)};
  }
  steps.emplace_back(keys.value("resample", Json()) == kPillowBicubic ? "filter=pillow-cubic" : "filter=pillow-linear");
  std::erase(steps, "");
  return join(steps, ",");
}

// The processor computes (pixel * rescale_factor - image_mean) / image_std.
std::optional<PictureStatement> hub_pictures(const Json& keys) {
  const bool has_statistics = has(keys, "image_mean") && has(keys, "image_std");
  const bool normalizes = is_on(keys, "do_normalize", has_statistics);
  const bool is_told = has(keys, "do_rescale") || has(keys, "rescale_factor") || has(keys, "do_flip_channel_order");
  if (normalizes ? !has_statistics : !is_told && !has_statistics) return std::nullopt;

  const bool rescales = is_on(keys, "do_rescale", true);
  const double unit = !rescales ? 1 : has(keys, "rescale_factor") ? 1 / keys["rescale_factor"].get<double>() : 255;
  const double offset = rescales && is_on(keys, "rescale_offset", false) ? unit : 0;  // EfficientNet then subtracts 1
  PictureStatement statement{.mean = numbers(normalizes ? keys["image_mean"] : Json(0), unit, offset),
                             .scale = numbers(normalizes ? keys["image_std"] : Json(1), unit),
                             .is_bgr = is_on(keys, "do_flip_channel_order", false),
                             .geometry = hub_geometry(keys)};
  if (has_statistics && is_on(keys, "include_top", false)) {  // and divides by the deviation once more
    const Floats again = numbers(keys["image_std"], 1);
    for (size_t c = 0; c < std::min(again.size(), statement.scale.size()); ++c) statement.scale[c] *= again[c];
  }
  return statement;
}

std::optional<PictureStatement> timm_pictures(const Json& config) {
  const Json keys = has(config, "pretrained_cfg") ? config["pretrained_cfg"] : config;
  if (!has(keys, "mean") || !has(keys, "std") || !has(keys, "input_size")) return std::nullopt;
  if (!std::ranges::all_of(keys["std"], [](const Json& each) { return each <= 1; })) return std::nullopt;
  const int height = keys["input_size"].at(1).get<int>();
  const int width = keys["input_size"].at(2).get<int>();
  const double side = std::floor(std::min(height, width) / keys.value("crop_pct", 0.875));
  const char* filter = keys.value("interpolation", "bicubic") == "bicubic" ? "pillow-cubic" : "pillow-linear";
  const std::string crop = keys.value("crop_mode", Json()) == "squash" ? "" : fmt::format("crop={:.0f},", side);
  return PictureStatement{.mean = numbers(keys["mean"], 255),
                          .scale = numbers(keys["std"], 255),
                          .geometry = fmt::format("size={}x{},{}filter={}", height, width, crop, filter)};
}

std::optional<SoundStatement> hub_sounds(const Json& keys) {
  if (!has(keys, "sampling_rate")) return std::nullopt;
  const bool takes_waveform = keys.value("feature_size", Json(1)) == 1;
  SoundStatement statement{keys["sampling_rate"].get<int64_t>(), takes_waveform && is_on(keys, "do_normalize", false)};
  if (keys.value("feature_extractor_type", Json()) == "WhisperFeatureExtractor") {
    const int64_t hop = keys.value("hop_length", 160);
    const int64_t frames =
        int64_t{keys.value("chunk_length", 30)} * keys.value("sampling_rate", 0) / std::max<int64_t>(hop, 1);
    statement.features = fmt::format("log-mel={},window={},hop={},frames={}", keys.value("feature_size", 80),
                                     keys.value("n_fft", 400), hop, frames);
  }
  return statement;
}

}  // namespace

std::optional<PictureStatement> pictures_by_config(const Path& model) {
  if (auto statement = read_config(model, "preprocessor_config.json", hub_pictures)) return statement;
  try {
    return read_config(model, "config.json", timm_pictures);
  } catch (const BadInput&) {  // any program may keep a file of that name
    return std::nullopt;
  }
}

std::optional<SoundStatement> sounds_by_config(const Path& model) {
  return read_config(model, "preprocessor_config.json", hub_sounds);
}

}  // namespace opfit
