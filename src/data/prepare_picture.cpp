#include <algorithm>

#include "data/mean_and_scale.h"
#include "data/prepare.h"
#include "support/error.h"

namespace opfit {
namespace {

using Fit = Preparation::Fit;

struct PictureLayout {
  Dim height, width;
  int channels = 1;
  bool channels_last = true;
  bool has_channel_axis = true;
};

bool is_channel_count(Dim size) { return size == 1 || size == 3 || size == 4; }

PictureLayout layout_of(const InputSpec& input, const Preparation& how) {
  Shape shape = input.type.shape;
  while (shape.size() > 3 && may_equal(shape[0], 1)) shape.erase(shape.begin());
  if (shape.size() == 2) return {shape[0], shape[1], 1, true, false};
  if (shape.size() == 3) {
    const bool first = is_channel_count(shape[0]);
    const bool last = is_channel_count(shape[2]);
    if (how.channels_last || first != last) {
      const bool channels_last = how.channels_last.value_or(last);
      const Dim channels = shape[channels_last ? 2 : 0];
      if (!channels.is_known() || is_channel_count(channels)) {
        return {shape[channels_last ? 0 : 1], shape[channels_last ? 1 : 2],
                channels.is_known() ? static_cast<int>(channels.value()) : 3, channels_last};
      }
    } else if (input.type.rank() == 3 && !shape[0].is_known() && !last) {
      return {shape[1], shape[2], 1, true, false};
    } else if (first || !is_known(shape)) {
      bad_input("cannot tell the channels of the input \"{}\", {}; say --prepare nchw or --prepare nhwc", input.name,
                input.type);
    }
  }
  bad_input("the input \"{}\" is {}, which is not one picture of 1, 3 or 4 channels", input.name, input.type);
}

int64_t scaled(int64_t size, double ratio) {
  return std::max<int64_t>(1, static_cast<int64_t>(static_cast<double>(size) * ratio + 1e-9));
}

Image fitted(const Image& image, int64_t height, int64_t width, const Preparation& how) {
  const double down = static_cast<double>(height) / static_cast<double>(image.height);
  const double across = static_cast<double>(width) / static_cast<double>(image.width);
  double ratio = how.fit == Fit::crop ? std::max(down, across) : std::min(down, across);
  if (how.fit == Fit::crop && how.shorter_side > 0) {
    ratio = static_cast<double>(how.shorter_side) / static_cast<double>(std::min(image.height, image.width));
  }
  const int64_t inner_height = how.fit == Fit::stretch ? height : scaled(image.height, ratio);
  const int64_t inner_width = how.fit == Fit::stretch ? width : scaled(image.width, ratio);
  if (element_count({std::max({inner_height, image.height, height}), std::max(inner_width, width)}) > kMostPixels) {
    bad_input("a picture of {}x{} cannot be fitted to {}x{}: it is too large", image.height, image.width, height,
              width);
  }
  const Image inner = resized(image, inner_height, inner_width, how.filter);
  if (how.fit == Fit::stretch) return inner;
  if (how.fit == Fit::letterbox_top_left) return window_of(inner, 0, 0, height, width, how.fill);
  return window_of(inner, (inner_height - height) / 2, (inner_width - width) / 2, height, width, how.fill);
}

std::string fit_text(const Preparation& how, const std::string& size) {
  constexpr const char* kFilters[] = {"bilinear", "nearest",           "bicubic",
                                      "area",     "Pillow's bilinear", "Pillow's bicubic"};
  const char* filter = kFilters[static_cast<int>(how.filter)];
  if (how.fit == Fit::stretch) return fmt::format("resized to {} ({})", size, filter);
  if (how.fit != Fit::crop) {
    return fmt::format("fitted into {} ({}), {}, on {}", size, filter,
                       how.fit == Fit::letterbox ? "centred" : "top left", int{how.fill});
  }
  const std::string side = how.shorter_side ? fmt::format("a shorter side of {}", how.shorter_side) : "cover " + size;
  return fmt::format("resized to {} ({}), the central {} cut out", side, filter, size);
}

// Whether a mean and a scale were written for pixels from 0 to 255, and not for 16-bit values. A grey picture may be a
// depth map, so there only the scalings to [0, 1] and [-1, 1] count.
bool is_scaling_for_bytes(const Preparation& how, int channels) {
  const float mean = how.mean.empty() ? 0 : std::ranges::max(how.mean);
  const float scale = how.scale.empty() ? 1 : std::ranges::max(how.scale);
  return how.has_scaling() && (channels == 1 ? mean + scale == 255 : std::max(mean, scale) <= 256);
}

}  // namespace

std::optional<int> picture_channels(const InputSpec& input, const Preparation& how) try {
  return layout_of(input, how).channels;
} catch (const BadInput&) {
  return std::nullopt;
}

Prepared prepare_picture(const Path& path, const InputSpec& input, const Preparation& how) {
  const PictureLayout layout = layout_of(input, how);
  Image image = read_image(path, layout.channels);
  const Ints free_size = how.size.empty() ? Ints{image.height, image.width} : how.size;
  const int64_t height = layout.height.is_known() ? layout.height.value() : free_size[0];
  const int64_t width = layout.width.is_known() ? layout.width.value() : free_size[1];
  if (height == 0 || width == 0) bad_input("the input \"{}\" is empty", input.name);

  // With no mean or scale, an 8-bit input takes the picture's bytes as its stored values.
  const DType dtype = input.type.dtype;
  const bool as_bytes = !how.has_scaling() && (dtype == DType::uint8 || dtype == DType::int8);
  if (how.bits == 8 || (how.bits == 0 && (as_bytes || is_scaling_for_bytes(how, layout.channels))))
    narrow_to_8_bits(image);
  if (as_bytes && image.bits == 16) {
    bad_input("{} has 16 bits, but the input \"{}\" has 8; give --prepare a scale", path.string(), input.name);
  }
  const float offset = as_bytes && dtype == DType::int8 ? 128 : 0;
  Ints order = axis_range(0, layout.channels);
  if (how.bgr && layout.channels >= 3) std::swap(order[0], order[2]);
  Tensor tensor =
      to_tensor(fitted(image, height, width, how), order, per_channel(how.mean, offset, layout.channels, "mean"),
                per_channel(how.scale, 1, layout.channels, "scale"));
  if (as_bytes) tensor = tensor.cast(dtype);
  if (!layout.channels_last) tensor = tensor.transposed({2, 0, 1});
  if (!layout.has_channel_axis) tensor = tensor.reshaped({height, width});

  const bool is_fixed = !how.size.empty() || (layout.height.is_known() && layout.width.is_known());
  std::vector<std::string> steps = {is_fixed ? fit_text(how, fmt::format("{}x{}", height, width)) : "at its own size",
                                    layout.channels == 1 ? "grey"
                                    : how.bgr            ? "BGR"
                                                         : "RGB",
                                    image.bits == 16 ? "16-bit values"
                                    : offset == 0    ? "0 to 255"
                                                     : "-128 to 127"};
  describe_scaling(how, steps);
  if (input.type.is_quantized() && !as_bytes) steps.emplace_back("quantized");
  if (layout.has_channel_axis) steps.emplace_back(layout.channels_last ? "channels last" : "channels first");
  return {as_input(tensor, input, path.string()), join(steps, ", "), image.bits, is_one_colour(image)};
}

}  // namespace opfit
