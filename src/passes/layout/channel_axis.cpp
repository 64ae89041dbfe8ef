#include "passes/layout/channel_axis.h"

#include <algorithm>
#include <set>

#include "passes/layout/axes.h"
#include "passes/layout/propagation.h"

namespace opfit {
namespace {

constexpr int64_t kLost = -1;

// For each axis of a value, the axis of the port that it corresponds to, or kLost.
using Origins = Ints;

// An axis of size 1 is followed only where the Reshape adds or drops leading axes and nothing else.
Origins across_reshape(const Origins& origins, const Shape& from, const Shape& to) {
  Origins result(to.size(), kLost);
  const auto shared = static_cast<int64_t>(std::min(from.size(), to.size()));
  if (std::equal(from.end() - shared, from.end(), to.end() - shared)) {
    std::copy(origins.end() - shared, origins.end(), result.end() - shared);
    return result;
  }
  for (const AxisGroup& group : axis_groups(from, to)) {
    if (group.from.size() == 1 && group.to.size() == 1) result[group.to[0]] = origins[group.from[0]];
  }
  return result;
}

bool keeps_axes(const Node& node, int rank) {
  return has_channels_last(node.op) || node.op.permuted(Perm::identity(rank), node.input_types());
}

// Follows a port's axes through the graph, in one direction.
class Walk {
 public:
  Walk(Value port, bool forwards) : forwards_(forwards) {
    if (port.type().ranked) reach(port, axis_range(0, port.rank()));
    for (size_t i = 0; i < queue_.size(); ++i) {
      const auto [x, origins] = queue_[i];
      if (forwards) {
        for (const Node* user : x.users()) visit(*user, x, origins);
      } else if (x.producer() != nullptr) {
        visit(*x.producer(), x, origins);
      }
    }
  }

  // Files also pool and resize along axes that are not spatial, so convolutions take precedence.
  Ints channel_axes() const {
    const std::set<int64_t>& axes = of_convolutions_.empty() ? of_others_ : of_convolutions_;
    return {axes.begin(), axes.end()};
  }

 private:
  void reach(Value x, Origins origins) {
    if (x.rank() == std::ssize(origins) && reached_.insert(x).second) queue_.emplace_back(x, std::move(origins));
  }

  void visit(const Node& node, Value x, const Origins& origins) {
    if (!node.is_core() || !node.bodies.empty() || node.inputs.empty()) return;
    const bool convolves = node.as<Conv>() || node.as<ConvTranspose>();
    const std::optional<bool> channels_last =
        node.as<GridSample>() || node.as<RoiAlign>() ? std::optional(false) : has_channels_last(node.op);
    if (channels_last && (!forwards_ || node.input(0) == x)) {
      const int64_t axis = *channels_last ? origins.back() : origins.at(1);
      if (axis != kLost) (convolves ? of_convolutions_ : of_others_).insert(axis);
    }
    if (!convolves) pass_through(node, x, origins);
  }

  void pass_through(const Node& node, Value x, const Origins& origins) {
    const Value other = forwards_ ? node.output() : node.input(0);
    const std::span data = std::span(node.inputs).first(data_input_count(node));
    if (const std::optional<Perm> perm = transposition(node)) {
      reach(other, (forwards_ ? *perm : perm->inverse()).apply(origins));
    } else if (node.as<Reshape>()) {
      reach(other, across_reshape(origins, x.shape(), other.shape()));
    } else if (!keeps_axes(node, node.input(0).rank())) {
      return;
    } else if (!forwards_) {
      for (const Value input : data) reach(input, origins);
    } else if (std::ranges::count(data, x) > 0) {
      for (const Value output : node.outputs) reach(output, origins);
    }
  }

  bool forwards_;
  std::vector<std::pair<Value, Origins>> queue_;
  ValueSet reached_;
  std::set<int64_t> of_convolutions_, of_others_;
};

}  // namespace

Ints channel_axes_of_input(Value input) { return Walk(input, true).channel_axes(); }

Ints channel_axes_of_output(Value output) { return Walk(output, false).channel_axes(); }

}  // namespace opfit
