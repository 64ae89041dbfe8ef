#include <algorithm>
#include <array>
#include <cmath>

#include "formats/openvino/import/converters.h"
#include "support/lists.h"

// The anchors of an SSD. Every cell of the feature map has the same boxes around its centre.
namespace opfit::openvino {
namespace {

struct Anchor {
  float width;
  float height;
  float shift_x = 0;
  float shift_y = 0;
  bool is_clipped = false;
};

struct Plane {
  int64_t rows, columns;
  float image_height, image_width;
};

Plane plane_of(const Node& n) {
  const Ints cells = fixed_ints(n.input(0));
  const Ints image = fixed_ints(n.input(1));
  require(cells.size() >= 2 && image.size() >= 2, "its sizes are {} and {}; each needs a height and a width", cells,
          image);
  require(cells[0] > 0 && cells[1] > 0 && image[0] > 0 && image[1] > 0, "a size is not positive");
  return {cells[0], cells[1], static_cast<float>(image[0]), static_cast<float>(image[1])};
}

void require_few_boxes(const Plane& plane, const std::vector<Anchor>& anchors) {
  constexpr int64_t kMostBoxes = 1 << 20;
  require(element_count({plane.rows, plane.columns, std::ssize(anchors)}) <= kMostBoxes, "it has more than {} boxes",
          kMostBoxes);
}

// [2, 4 * boxes]: corners as fractions of the image, and their variances.
Value lay_out(Builder& b, const Node& n, const Plane& plane, const std::vector<Anchor>& anchors, float step_x,
              float step_y, float offset) {
  require(!anchors.empty(), "it gives no size of a box");
  require_few_boxes(plane, anchors);
  Floats variances = n.attributes.numbers("variance", {});
  if (variances.size() <= 1) variances.assign(4, variances.empty() ? 0.1F : variances[0]);
  require(variances.size() == 4, "it has {} variances, not 1 or 4", variances.size());
  const bool clips = n.attributes.number("clip", 0) != 0;

  Floats numbers;
  for (int64_t cell = 0; cell < plane.rows * plane.columns; ++cell) {
    const int64_t row = cell / plane.columns;
    for (const Anchor& anchor : anchors) {
      const float x = (static_cast<float>(cell % plane.columns) + offset) * step_x + anchor.shift_x;
      const float y = (static_cast<float>(row) + offset) * step_y + anchor.shift_y;
      std::array corners{(x - anchor.width / 2) / plane.image_width, (y - anchor.height / 2) / plane.image_height,
                         (x + anchor.width / 2) / plane.image_width, (y + anchor.height / 2) / plane.image_height};
      for (size_t i = 0; i < corners.size(); ++i) {
        if (clips || (anchor.is_clipped && i < 2)) corners[i] = std::max(corners[i], 0.0F);
        if (clips || (anchor.is_clipped && i >= 2)) corners[i] = std::min(corners[i], 1.0F);
      }
      numbers.insert(numbers.end(), corners.begin(), corners.end());
    }
  }
  const int64_t count = std::ssize(numbers);
  for (int64_t i = 0; i < count; ++i) numbers.push_back(variances[i % 4]);
  return b.constant(Tensor::of({2, count}, numbers));
}

// The aspect ratios other than 1, without repeats, and with their reciprocals if `flip` is set.
Floats aspect_ratios(const Node& n) {
  const Floats listed = n.attributes.numbers("aspect_ratio", {});
  require(listed.size() <= 1024, "it has too many aspect ratios");
  Floats ratios{1};
  for (const float ratio : listed) {
    if (std::any_of(ratios.begin(), ratios.end(), [&](float seen) { return std::abs(seen - ratio) < 1e-6F; })) continue;
    ratios.push_back(ratio);
    if (n.attributes.flag("flip")) ratios.push_back(1 / ratio);
  }
  return {ratios.begin() + 1, ratios.end()};
}

Anchor stretched(float size, float ratio) { return {size * std::sqrt(ratio), size / std::sqrt(ratio)}; }

// Boxes of a fixed size are repeated on a small grid within the cell.
std::vector<Anchor> dense_anchors(const Node& n) {
  const Floats sizes = n.attributes.numbers("fixed_size", {});
  const Floats densities = n.attributes.numbers("density", {});
  Floats ratios = n.attributes.numbers("fixed_ratio", {});
  if (ratios.empty()) {
    ratios = aspect_ratios(n);
    ratios.insert(ratios.begin(), 1);
  }
  require(sizes.size() * ratios.size() <= 1024, "it has too many fixed sizes and ratios");
  std::vector<Anchor> anchors;
  for (size_t i = 0; i < sizes.size(); ++i) {
    require(checked_at(densities, i, "its densities") >= 1 && densities[i] <= 64, "the density {} is not supported",
            densities[i]);
    require(sizes[i] == std::floor(sizes[i]), "the fixed size {} is not a whole number", sizes[i]);
    const int density = static_cast<int>(densities[i]);
    const float gap = std::floor(sizes[i] / static_cast<float>(density));
    const auto shift = [&](int place) { return gap * (static_cast<float>(place) + 0.5F) - std::floor(sizes[i] / 2); };
    for (const float ratio : ratios) {
      const Anchor box = stretched(sizes[i], ratio);
      for (int place = 0; place < density * density; ++place) {
        anchors.push_back({box.width, box.height, shift(place % density), shift(place / density), true});
      }
    }
  }
  return anchors;
}

Outcome import_prior_box(Builder& b, const Node& n) {
  const Plane plane = plane_of(n);
  Floats smallest = n.attributes.numbers("min_size", {});
  const Floats largest = n.attributes.numbers("max_size", {});
  const Floats ratios = aspect_ratios(n);
  auto step = static_cast<float>(n.attributes.number("step", 0));
  // Without scale_all_sizes, sizes are fractions of the image's height, and only the first is used with every aspect
  // ratio.
  const bool scales_all = n.attributes.flag("scale_all_sizes", true);
  if (!scales_all) {
    step = step == -1 ? plane.image_height / static_cast<float>(plane.rows) : step * plane.image_height;
    for (float& size : smallest) size *= plane.image_height;
  }

  std::vector<Anchor> anchors = dense_anchors(n);
  require(anchors.empty() || smallest.empty(), "it has both fixed_size and min_size");
  for (size_t i = 0; i < smallest.size(); ++i) {
    anchors.push_back(stretched(smallest[i], 1));
    const auto second = std::ssize(anchors);
    if (scales_all || i + 1 == smallest.size()) {
      for (const float ratio : ratios) anchors.push_back(stretched(smallest[scales_all ? i : 0], ratio));
    }
    require_few_boxes(plane, anchors);
    if (i >= largest.size()) continue;
    const bool comes_second = n.attributes.flag("min_max_aspect_ratios_order", true);
    anchors.insert(comes_second ? anchors.begin() + second : anchors.end(),
                   stretched(std::sqrt(smallest[i] * largest[i]), 1));
  }
  if (step != 0) return lay_out(b, n, plane, anchors, step, step, static_cast<float>(n.attributes.number("offset", 0)));
  return lay_out(b, n, plane, anchors, plane.image_width / static_cast<float>(plane.columns),
                 plane.image_height / static_cast<float>(plane.rows), 0.5F);
}

Outcome import_prior_box_clustered(Builder& b, const Node& n) {
  const Plane plane = plane_of(n);
  const Floats widths = n.attributes.numbers("width");
  const Floats heights = n.attributes.numbers("height");
  std::vector<Anchor> anchors;
  for (size_t i = 0; i < widths.size(); ++i) anchors.push_back({widths[i], checked_at(heights, i, "its heights")});
  const auto step_along = [&](std::string_view name) {
    const double own = n.attributes.number(name, 0);
    return static_cast<float>(own != 0 ? own : n.attributes.number("step", 0));
  };
  float step_x = step_along("step_w");
  float step_y = step_along("step_h");
  if (step_x == 0 && step_y == 0) {
    step_x = plane.image_width / static_cast<float>(plane.columns);
    step_y = plane.image_height / static_cast<float>(plane.rows);
  }
  return lay_out(b, n, plane, anchors, step_x, step_y, static_cast<float>(n.attributes.number("offset", 0)));
}

}  // namespace

OpConverters prior_box_converters() {
  return {{"PriorBox", import_prior_box}, {"PriorBoxClustered", import_prior_box_clustered}};
}

}  // namespace opfit::openvino
