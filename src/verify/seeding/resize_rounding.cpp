#include "verify/seeding/resize_rounding.h"

#include <algorithm>
#include <cmath>

#include "ops/spatial.h"
#include "support/error.h"

namespace opfit {
namespace {

Shape old_sizes(const Node& node) { return spatial_part(node.input(0).shape(), node.as<Resize>()->channels_last); }

Resizes resizes_where(const Graph& graph, bool (*suits)(const Resize& op, const Shape& from)) {
  Resizes found;
  for (const Node* node : graph.nodes()) {
    if (node->as<Resize>() && suits(*node->as<Resize>(), old_sizes(*node))) found.push_back(node);
  }
  return found;
}

// 0 where the size is not known, or cannot be.
int64_t size_at(Dim size, const Bindings& sizes) try {
  return std::max<int64_t>(size.substituted(sizes).value(), 0);
} catch (const Refusal&) {
  return 0;
}

int64_t doubtful_cells(int64_t old_size, int64_t new_size, bool is_centred) {
  constexpr int64_t kMostCells = 4096;
  const auto old_length = static_cast<float>(old_size);
  const auto new_length = static_cast<float>(new_size);
  int64_t count = 0;
  for (int64_t cell = 0; old_size > 0 && cell < std::min(new_size, kMostCells); ++cell) {
    const float place = static_cast<float>(cell) + (is_centred ? 0.5F : 0);
    const double divided = std::floor(place / (new_length / old_length));
    const double multiplied = std::floor(place * (old_length / new_length));
    const double exact = std::floor(static_cast<double>(place) * old_length / new_length);
    count += (divided != multiplied) + (divided != exact);
  }
  return count;
}

}  // namespace

Resizes nearest_resizes(const Graph& graph) {
  return resizes_where(graph, [](const Resize& op, const Shape& from) {
    return op.sampling == Sampling::nearest && !(is_known(from) && is_known(op.sizes));
  });
}

int64_t doubtful_cells(const Resizes& resizes, const Bindings& sizes) {
  int64_t count = 0;
  for (const Node* node : resizes) {
    const Resize& op = *node->as<Resize>();
    const Shape from = old_sizes(*node);
    const bool is_centred = op.coordinates != Coordinates::asymmetric;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      count += doubtful_cells(size_at(from[axis], sizes), size_at(op.sizes[axis], sizes), is_centred);
    }
  }
  return count;
}

Resizes inexactly_scaled_resizes(const Graph& graph) {
  return resizes_where(graph, [](const Resize& op, const Shape& from) {
    constexpr float kFinestFraction = 1024;
    return !op.scales.empty() && !from.back().is_known() && std::fmod(op.scales.back() * kFinestFraction, 1.0F) != 0;
  });
}

double nearness_to_next_length(const Resizes& resizes, const Bindings& sizes) {
  double nearest = 0;
  for (const Node* node : resizes) {
    const float length =
        static_cast<float>(size_at(old_sizes(*node).back(), sizes)) * node->as<Resize>()->scales.back();
    nearest = std::max<double>(nearest, length - std::floor(length));
  }
  return nearest;
}

}  // namespace opfit
