#include <algorithm>
#include <cmath>

#include "data/prepare.h"
#include "support/error.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr int64_t kLongestSide = 1 << 14;
constexpr int64_t kHighestRate = 1 << 20;
constexpr int kWhisperRate = 16000;

constexpr std::pair<std::string_view, Filter> kFilters[] = {
    {"linear", Filter::linear},
    {"nearest", Filter::nearest},
    {"cubic", Filter::cubic},
    {"area", Filter::area},
    {"pillow-linear", Filter::pillow_linear},
    {"pillow-cubic", Filter::pillow_cubic},
};

int64_t whole_number(std::string_view text, int64_t low, int64_t high, std::string_view step) {
  const std::optional<int64_t> number = parse_integer(text);
  if (!number || *number < low || *number > high) {
    bad_input("--prepare {}: \"{}\" is not a whole number from {} to {}", step, text, low, high);
  }
  return *number;
}

Filter filter_named(std::string_view name) {
  std::vector<std::string> names;
  for (const auto& [known, filter] : kFilters) {
    if (known == name) return filter;
    names.emplace_back(known);
  }
  bad_input("--prepare filter: \"{}\" is not one of {}", name, join(names, ", "));
}

bool apply_to_points(Voxelizing& how, std::string_view word) {
  constexpr int64_t kMost = 1 << 30;
  const std::string_view name = word.substr(0, word.find('='));
  const std::string_view value = word.substr(std::min(name.size() + 1, word.size()));
  if (word == "nuscenes") {
    how.size = {0.075F, 0.075F, 0.2F};
    how.range = {-54, -54, -5, 54, 54, 3};
    how.most_voxels = 160'000;
  } else if (word == "xyz" || word == "zyx") {
    how.is_zyx = word == "zyx";
  } else if (word == "float16") {
    how.is_float16 = true;
  } else if (word == "keyframe") {
    how.is_keyframe = true;
  } else if (name == "voxel") {
    how.size = parse_floats(value, "--prepare voxel");
  } else if (name == "range") {
    how.range = parse_floats(value, "--prepare range");
  } else if (name == "points") {
    how.most_points = whole_number(value, 1, kMost, name);
  } else if (name == "voxels") {
    how.most_voxels = whole_number(value, 1, kMost, name);
  } else if (name == "columns") {
    how.columns = whole_number(value, 3, kLongestSide, name);
  } else {
    return false;
  }
  return true;
}

// Each of these steps also turns the spectrogram on.
bool apply_to_spectrogram(LogMel& how, std::string_view word) {
  constexpr int64_t kMostBands = 512;
  constexpr int64_t kLongestWindow = 1 << 12;
  constexpr int64_t kMostFrames = 1 << 16;
  const std::string_view name = word.substr(0, word.find('='));
  const std::string_view value = word.substr(std::min(name.size() + 1, word.size()));
  if (name == "log-mel") {
    if (word != name) how.bands = whole_number(value, 1, kMostBands, name);
  } else if (name == "window") {
    how.window = whole_number(value, 2, kLongestWindow, name);
  } else if (name == "hop") {
    how.hop = whole_number(value, 1, kLongestWindow, name);
  } else if (name == "frames") {
    how.frames = whole_number(value, 1, kMostFrames, name);
  } else {
    return false;
  }
  how.is_on = true;
  return true;
}

bool apply_word(Preparation& how, std::string_view word) {
  if (word == "resize") {
    how.fit = Preparation::Fit::stretch;
  } else if (word == "crop") {
    how.fit = Preparation::Fit::crop;
  } else if (word == "letterbox" || word == "letterbox=center" || word == "letterbox=centre") {
    how.fit = Preparation::Fit::letterbox;
  } else if (word == "letterbox=topleft") {
    how.fit = Preparation::Fit::letterbox_top_left;
  } else if (word == "rgb" || word == "bgr") {
    how.bgr = word == "bgr";
  } else if (word == "nchw" || word == "nhwc") {
    how.channels_last = word == "nhwc";
  } else if (word == "imagenet") {
    how.mean = {123.675F, 116.28F, 103.53F};
    how.scale = {58.395F, 57.12F, 57.375F};
  } else if (word == "standardize") {
    how.standardize = true;
  } else {
    return false;
  }
  return true;
}

bool apply_setting(Preparation& how, std::string_view name, std::string_view value) {
  if (name == "crop") {
    how.fit = Preparation::Fit::crop;
    how.shorter_side = whole_number(value, 1, kLongestSide, name);
  } else if (name == "fill") {
    how.fill = static_cast<uint8_t>(whole_number(value, 0, 255, name));
  } else if (name == "bits") {
    if (value != "8" && value != "16") bad_input("--prepare bits takes 8 or 16, not \"{}\"", value);
    how.bits = value == "8" ? 8 : 16;
  } else if (name == "rate") {
    how.rate = static_cast<int>(whole_number(value, 1, kHighestRate, name));
  } else if (name == "filter") {
    how.filter = filter_named(value);
  } else if (name == "size") {
    const std::vector<std::string> sides = split_list(value, 'x');
    if (sides.empty() || sides.size() > 2) bad_input("--prepare size takes HEIGHTxWIDTH, not \"{}\"", value);
    how.size = {whole_number(sides.front(), 1, kLongestSide, name), whole_number(sides.back(), 1, kLongestSide, name)};
  } else if (name == "mean") {
    how.mean = parse_floats(value, "--prepare mean");
  } else if (name == "scale") {
    how.scale = parse_floats(value, "--prepare scale");
    if (std::count(how.scale.begin(), how.scale.end(), 0.F) > 0)
      bad_input("--prepare scale divides, so it cannot be 0");
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::vector<float> parse_floats(std::string_view text, std::string_view flag) {
  std::string spaced(text);
  std::replace_if(
      spaced.begin(), spaced.end(), [](char c) { return std::string_view(",[]()").find(c) != std::string_view::npos; },
      ' ');
  std::vector<float> numbers;
  for (const std::string& word : split_list(spaced, ' ')) {
    if (word.empty()) continue;
    const std::optional<double> number = parse_number(word);
    if (!number || !std::isfinite(static_cast<float>(*number))) bad_input("{}: \"{}\" is not a number", flag, word);
    numbers.push_back(static_cast<float>(*number));
  }
  if (numbers.empty()) bad_input("{} needs a number, or one for each channel", flag);
  return numbers;
}

Preparation Preparation::parse(std::string_view steps) {
  // The brackets around a list may be left out: mean=1,2,3.
  std::vector<std::string> words;
  for (const std::string& word : split_list(lowercase(steps))) {
    if (!words.empty() && parse_number(word)) {
      words.back() += "," + word;
    } else {
      words.push_back(word);
    }
  }

  Preparation how;
  for (const std::string_view word : words) {
    const size_t equals = word.find('=');
    if (apply_word(how, word) || apply_to_points(how.voxels, word) || apply_to_spectrogram(how.log_mel, word)) continue;
    if (equals != std::string_view::npos && apply_setting(how, word.substr(0, equals), word.substr(equals + 1)))
      continue;
    bad_input(
        "--prepare has no step \"{}\"; the steps are resize, crop[=SIDE], letterbox[=topleft], fill=N, filter=NAME, "
        "size=HxW, rgb, bgr, nchw, nhwc, mean=A[,B,C], scale=A[,B,C], imagenet and bits=N; for sounds, rate=HZ, "
        "standardize, log-mel[=BANDS], window=N, hop=N and frames=N; and for point clouds, "
        "nuscenes, voxel=X,Y,Z, range=X0,Y0,Z0,X1,Y1,Z1, points=N, voxels=N, xyz, zyx, columns=N, float16 and keyframe",
        word);
  }
  if (how.log_mel.is_on && how.rate == 0) how.rate = kWhisperRate;
  return how;
}

}  // namespace opfit
