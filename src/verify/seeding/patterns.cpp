#include "verify/seeding/patterns.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/dim.h"

namespace opfit {
namespace {

constexpr int64_t kMostChannels = 4;
using Colour = std::array<double, kMostChannels>;

// One picture within a tensor.
struct Canvas {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  bool channels_last = false;

  int64_t count() const { return height * width * channels; }
  int64_t index(int64_t y, int64_t x, int64_t channel) const {
    return channels_last ? (y * width + x) * channels + channel : (channel * height + y) * width + x;
  }
};

std::optional<Canvas> canvas_of(const Ints& shape) {
  constexpr int64_t kShortestSide = 20;
  if (shape.size() != 3 && shape.size() != 4) return std::nullopt;
  const int64_t* last = &shape[shape.size() - 3];
  for (const Canvas canvas : {Canvas{last[0], last[1], last[2], true}, Canvas{last[1], last[2], last[0], false}}) {
    const bool has_colours =
        canvas.channels == 3 || (shape.size() == 4 && (canvas.channels == 1 || canvas.channels == 4));
    if (has_colours && std::min(canvas.height, canvas.width) >= kShortestSide) return canvas;
  }
  return std::nullopt;
}

// As in photographs, the channels go together, and much is dark or bright.
Colour some_colour(SeededRandom& random) {
  const double grey = random.between(-0.1, 1.1);
  const double tint = random.between(0, 0.5);
  Colour colour{};
  for (double& channel : colour) channel = std::clamp(grey + random.between(-tint, tint), 0.0, 1.0);
  return colour;
}

// An ellipse or a rectangle, turned, whose surface blends two colours.
class Figure {
 public:
  // `size` is a share of the picture's sides.
  Figure(const Canvas& canvas, double size, SeededRandom& random)
      : canvas_(canvas),
        y_(random.between(size / 2, 1 - size / 2) * static_cast<double>(canvas.height)),
        x_(random.between(size / 2, 1 - size / 2) * static_cast<double>(canvas.width)),
        length_(1 + size * std::sqrt(static_cast<double>(canvas.height * canvas.width)) / 2),
        breadth_(1 + length_ * random.between(0.15, 1)),
        angle_(random.next() < 0.4 ? 0 : random.between(0, 3.14)),
        is_round_(random.next() < 0.6),
        texture_(static_cast<Texture>(random.between(0, 4))),
        period_(random.between(3, 4 + length_ / 2)),
        first_(some_colour(random)),
        second_(some_colour(random)) {}

  void paint(double* pixels, SeededRandom& random) const {
    const double reach = std::hypot(length_, breadth_);
    const double cosine = std::cos(angle_);
    const double sine = std::sin(angle_);
    const auto clamped = [](double at, int64_t size) { return std::clamp<int64_t>(std::llround(at), 0, size); };
    for (int64_t y = clamped(y_ - reach, canvas_.height); y < clamped(y_ + reach, canvas_.height); ++y) {
      for (int64_t x = clamped(x_ - reach, canvas_.width); x < clamped(x_ + reach, canvas_.width); ++x) {
        const double down = static_cast<double>(y) - y_;
        const double right = static_cast<double>(x) - x_;
        const double along = down * cosine + right * sine;
        const double across = right * cosine - down * sine;
        const double u = along * along / (length_ * length_);
        const double v = across * across / (breadth_ * breadth_);
        if ((is_round_ ? u + v : std::max(u, v)) > 1) continue;
        const double share = blend_at(along, across, random);
        for (int64_t channel = 0; channel < canvas_.channels; ++channel) {
          pixels[canvas_.index(y, x, channel)] = std::lerp(first_[channel], second_[channel], share);
        }
      }
    }
  }

 private:
  enum class Texture : uint8_t { shaded, striped, chequered, grainy };

  double blend_at(double along, double across, SeededRandom& random) const {
    const auto band = [&](double at) { return static_cast<int64_t>(std::floor(at / period_)); };
    if (texture_ == Texture::shaded) return (1 + along / length_) / 2;
    if (texture_ == Texture::striped) return static_cast<double>(band(along) & 1);
    if (texture_ == Texture::chequered) return static_cast<double>((band(along) + band(across)) & 1);
    return random.next() / 2;
  }

  Canvas canvas_;
  double y_, x_, length_, breadth_, angle_;
  bool is_round_;
  Texture texture_;
  double period_;
  Colour first_, second_;
};

// A sky that fades into the ground, ever smaller figures on it, and grain so that no two places tie.
void paint_scene(const Canvas& canvas, double* pixels, SeededRandom& random) {
  constexpr int kFigures = 24;
  constexpr double kGrain = 0.05;
  const Colour sky = some_colour(random);
  const Colour ground = some_colour(random);
  for (int64_t y = 0; y < canvas.height; ++y) {
    const double share = static_cast<double>(y) / static_cast<double>(canvas.height);
    for (int64_t x = 0; x < canvas.width; ++x) {
      for (int64_t channel = 0; channel < canvas.channels; ++channel) {
        pixels[canvas.index(y, x, channel)] = std::lerp(sky[channel], ground[channel], share);
      }
    }
  }
  for (int i = 0; i < kFigures; ++i) Figure(canvas, 0.8 / (1 + i / 4.0), random).paint(pixels, random);
  for (int64_t i = 0; i < canvas.count(); ++i) pixels[i] = std::lerp(pixels[i], random.next(), kGrain);
}

// A wave along each axis, with some noise.
std::vector<double> waves(const Ints& shape, SeededRandom& random) {
  std::vector<double> values = {0};
  for (const int64_t size : shape) {
    const double step = (8 + 24 * random.next()) / static_cast<double>(std::clamp<int64_t>(size, 1, 512));
    const double phase = 6 * random.next();
    std::vector<double> offsets;
    for (int64_t i = 0; i < size; ++i) offsets.push_back(1.5 * std::sin(phase + step * static_cast<double>(i)));
    std::vector<double> grown;
    grown.reserve(values.size() * size);
    for (const double value : values) {
      for (const double offset : offsets) grown.push_back(value + offset);
    }
    values = std::move(grown);
  }
  for (double& value : values) value = 0.425 * (1 + std::sin(value)) + 0.15 * random.next();
  return values;
}

}  // namespace

bool is_picture(const Ints& shape) { return canvas_of(shape).has_value(); }

std::vector<double> pattern(const Ints& shape, SeededRandom& random) {
  constexpr int64_t kSmoothFrom = 4096;
  const int64_t count = element_count(shape);
  const std::optional<Canvas> canvas = canvas_of(shape);
  if (!canvas && count >= kSmoothFrom) return waves(shape, random);
  std::vector<double> values(count);
  if (canvas) {
    for (int64_t first = 0; first < count; first += canvas->count()) paint_scene(*canvas, &values[first], random);
  } else {
    for (double& value : values) value = random.next();
  }
  return values;
}

}  // namespace opfit
