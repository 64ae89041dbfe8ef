#include "formats/tflite/placeholders.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <unordered_set>

#include "formats/tflite/extras.h"
#include "support/error.h"

namespace opfit::tflite {
namespace {

// Tried in order. The first are large enough for most windows and strides, yet small enough to allocate.
constexpr std::array<int64_t, 14> kUsualSizes{64, 128, 256, 224, 512, 32, 16, 1024, 8, 4, 2, 1, 4096, 16384};
constexpr size_t kMostSizesTried = 64;
constexpr size_t kMostSymbolsTried = 32;
constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();

std::optional<Dim> evaluated(Dim dim, const Bindings& sizes) {
  try {
    return dim.substituted(sizes);
  } catch (const Refusal&) {  // sizes that cannot be broadcast, or a division by zero
    return std::nullopt;
  }
}

// The constraints on sizes that the runtime checks while it prepares a graph.
class Demands {
 public:
  explicit Demands(const Graph& graph) {
    for (const Node* node : graph.nodes()) {
      for (const Value output : node->outputs) {
        for (const Dim size : output.shape()) {
          if (!size.is_known()) positive_.insert(size);
        }
      }
      if (!node->outputs.empty() && node->optional_input(0)) add_agreements(*node);
    }
  }

  int broken_by(const Bindings& sizes) const {
    const auto count = [&](const DimSet& dims, bool (*holds)(int64_t)) {
      return static_cast<int>(std::count_if(dims.begin(), dims.end(), [&](Dim dim) {
        const std::optional<Dim> value = evaluated(dim, sizes);
        return !value || (value->is_known() && !holds(value->value()));
      }));
    };
    return count(positive_, [](int64_t size) { return size > 0 && size <= kLargest; }) +
           count(zero_, [](int64_t difference) { return difference == 0; });
  }

  const std::set<int64_t>& fixed_sizes() const { return fixed_sizes_; }

 private:
  using DimSet = std::unordered_set<Dim, DimHash>;

  void add_agreements(const Node& node) {
    static const std::set<std::string_view> broadcasting{"ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "SELECT_V2"};
    const Type& x = node.input(0).type();
    const Type& result = node.output().type();
    if (node.type == "RESHAPE") equal(x.count(), result.count());
    if (x.rank() == 0) return;
    const Value other = node.optional_input(1);
    if (other && other.rank() >= 2) {
      if (node.type == "FULLY_CONNECTED") equal(floor_mod(x.count(), max(other.dim(-1), 1)), 0);
      if (node.type == "CONV_2D") equal(floor_mod(x.dim(-1), max(other.dim(-1), 1)), 0);
      if (node.type == "BATCH_MATMUL" && x.rank() >= 2) {
        equal(x.dim(node.attributes.flag("adj_x") ? -2 : -1), other.dim(node.attributes.flag("adj_y") ? -1 : -2));
      }
    }
    const bool joins = node.type == "CONCATENATION";
    if (!joins && !broadcasting.contains(node.type)) return;
    const int64_t joined = node.attributes.integer("axis", 0);
    for (const Value input : node.inputs) {
      for (int axis = -1; input && axis >= -std::min(input.rank(), result.rank()); --axis) {
        const bool is_free = joins ? axis == joined || axis + result.rank() == joined : input.dim(axis) == 1;
        if (!is_free) equal(input.dim(axis), result.dim(axis));
      }
    }
  }

  void equal(Dim a, Dim b) {
    if ((a - b).is_known()) return;
    zero_.insert(a - b);
    for (const Dim side : {a, b}) {
      if (side.is_known() && side != 0) fixed_sizes_.insert(side.value());
    }
  }

  DimSet positive_;
  DimSet zero_;
  std::set<int64_t> fixed_sizes_;
};

Ints stored_placeholder(Value value) {
  Ints sizes = value.data().extras.integers(extra::kPlaceholder, {});
  return std::ssize(sizes) == value.rank() ? sizes : Ints();
}

struct InputSymbols {
  Shape all;
  Bindings suggested;
  Bindings batches;  // each as 1
};

InputSymbols symbols_of(const Graph& graph, const std::vector<Ints>& suggested) {
  InputSymbols found;
  std::set<std::string> batch_labels;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Value input = graph.inputs()[i].value;
    const bool is_suggested = i < suggested.size() && std::ssize(suggested[i]) == input.rank();
    const Ints hint = is_suggested ? suggested[i] : stored_placeholder(input);
    for (int axis = 0; axis < input.rank(); ++axis) {
      const Dim size = input.dim(axis);
      if (!size.is_symbol()) continue;
      found.all.push_back(size);
      if (!hint.empty()) found.suggested[size] = hint[axis];
      if (axis > 0 || input.rank() == 1) continue;
      found.batches[size] = 1;
      if (!size.label().empty()) batch_labels.insert(size.label());
    }
  }
  for (const Dim symbol : found.all) {
    if (batch_labels.contains(symbol.label())) found.batches[symbol] = 1;
  }
  return found;
}

}  // namespace

Placeholders::Placeholders(const Graph& graph, const std::vector<Ints>& suggested) {
  const InputSymbols symbols = symbols_of(graph, suggested);
  if (symbols.all.empty()) return;
  const Demands demands(graph);
  int fewest = std::numeric_limits<int>::max();
  const auto consider = [&](const Bindings& fixed, int64_t others) {
    if (fewest == 0) return;
    Bindings sizes = fixed;
    for (const Dim symbol : symbols.all) sizes.emplace(symbol, others);
    if (const int broken = demands.broken_by(sizes); broken < fewest) {
      fewest = broken;
      sizes_ = std::move(sizes);
    }
  };

  if (!symbols.suggested.empty()) consider(symbols.suggested, 1);
  Ints candidates(kUsualSizes.begin(), kUsualSizes.end());
  candidates.insert(candidates.end(), demands.fixed_sizes().begin(), demands.fixed_sizes().end());
  candidates.resize(std::min(candidates.size(), kMostSizesTried));
  for (const int64_t size : candidates) consider(symbols.batches, size);

  // No one size suits all, so change them one at a time.
  for (size_t i = 0; i < std::min(symbols.all.size(), kMostSymbolsTried); ++i) {
    for (const int64_t size : candidates) {
      Bindings changed = sizes_;
      changed[symbols.all[i]] = size;
      consider(changed, 1);
    }
  }
}

Ints Placeholders::shape_of(Value value) const {
  const Ints stored = stored_placeholder(value);
  Ints shape;
  for (const Dim dim : value.shape()) {
    const std::optional<Dim> size = evaluated(dim, sizes_);
    if (dim.is_known()) {
      require(dim.value() <= kLargest, "the shape {} does not fit TFLite's 32-bit sizes", value.shape());
      shape.push_back(dim.value());
    } else if (size && size->is_known()) {
      shape.push_back(std::clamp<int64_t>(size->value(), 1, kLargest));
    } else {
      shape.push_back(stored.empty() ? 1 : stored[shape.size()]);
    }
  }
  return shape;
}

}  // namespace opfit::tflite
