#include "verify/seeding/size_links.h"

#include <algorithm>

#include "ops/all.h"
#include "support/error.h"

namespace opfit {
namespace {

// The largest element of indices that are counted out from sizes, such as arange(length) + offset.
std::optional<Dim> largest_index(Value x, int levels = 12) {
  if (x.is_constant()) {
    if (!is_integer(x.dtype()) || x.constant().count() == 0) return std::nullopt;
    return std::ranges::max(x.constant().ints());
  }
  if (const auto* op = x.made_by<Iota>()) return op->count - 1;
  if (const auto* op = x.made_by<Dims>()) return op->values.size() == 1 ? std::optional(op->values[0]) : std::nullopt;
  if (levels == 0) return std::nullopt;
  const auto of_input = [&](size_t i) { return largest_index(x.producer()->input(i), levels - 1); };
  if (x.made_by<Reshape>() || x.made_by<Transpose>() || x.made_by<Broadcast>() || x.made_by<Cast>()) return of_input(0);
  const auto* op = x.made_by<Binary>();
  if (!op || (op->fn != BinaryFn::add && op->fn != BinaryFn::mul)) return std::nullopt;
  const std::optional<Dim> a = of_input(0);
  const std::optional<Dim> b = a ? of_input(1) : std::nullopt;
  if (!b) return std::nullopt;
  if (op->fn == BinaryFn::add) return *a + *b;
  return a->low() >= 0 && b->low() >= 0 ? std::optional(*a * *b) : std::nullopt;
}

class LinkFinder {
 public:
  SizeLinks links;

  void visit(const Node& node) {
    const Values& in = node.inputs;
    if (node.as<Binary>() || node.as<Select>()) {
      for (size_t i = 1; i < in.size(); ++i) {
        for (size_t j = 0; j < i; ++j) broadcast_together(in[j].shape(), in[i].shape(), in[i].rank());
      }
    } else if (const auto* broadcast = node.as<Broadcast>()) {
      broadcast_together(in[0].shape(), broadcast->shape, in[0].rank());
    } else if (const auto* concat = node.as<Concat>()) {
      for (const Value part : in) {
        for (int axis = 0; axis < part.rank(); ++axis) {
          if (axis != concat->axis) add({in[0].dim(axis), part.dim(axis)});
        }
      }
    } else if (const auto* reshape = node.as<Reshape>()) {
      add({in[0].type().count(), product(reshape->shape)});
    } else if (const auto* matmul = node.as<MatMul>()) {
      add({in[0].dim(matmul->transpose_a ? -2 : -1), in[1].dim(matmul->transpose_b ? -1 : -2)});
      broadcast_together(in[0].shape(), in[1].shape(), in[1].rank() - 2);
    } else if (const auto* conv = node.as<Conv>()) {
      const auto channels = [&](Value x) { return channel_count(x.shape(), conv->channels_last); };
      add({channels(in[0]), channels(in[1]) * conv->groups});
    } else if (node.as<Recurrent>()) {
      for (size_t state = 5; state < in.size(); ++state) add({in[0].dim(1), in[state].dim(0)});
    } else {
      visit_indexing(node);
    }
  }

 private:
  void visit_indexing(const Node& node) {
    const Values& in = node.inputs;
    if (const auto* gather = node.as<Gather>()) {
      index_into(in[1], in[0].dim(gather->axis));
    } else if (const auto* elements = node.as<GatherElements>()) {
      index_into(in[1], in[0].dim(elements->axis));
    } else if (const auto* nd = node.as<GatherND>(); nd && in[1].made_by<Concat>()) {
      const Values& coordinates = in[1].producer()->inputs;
      if (in[1].made_by<Concat>()->axis != in[1].rank() - 1 || in[1].dim(-1) != std::ssize(coordinates)) return;
      for (int i = 0; i < std::ssize(coordinates); ++i) index_into(coordinates[i], in[0].dim(nd->batch_dims + i));
    } else if (node.as<ScatterElements>()) {
      broadcast_together(in[1].shape(), in[2].shape(), in[1].rank());
    } else if (node.as<ScatterND>()) {
      broadcast_together(in[1].shape(), in[2].shape(), in[1].rank() - 1);
    } else if (node.as<RoiAlign>()) {
      add({in[1].dim(0), in[2].dim(0)});
    } else if (node.as<NonMaxSuppression>()) {
      add({in[0].dim(1), in[1].dim(2)});
    } else if (const auto* top = node.as<TopK>()) {
      add({top->k, in[0].dim(top->axis), true});
    }
  }

  void add(const SizeLink& link) {
    const bool is_open = link.a != link.b && !is_known({link.a, link.b});
    if (is_open && std::ranges::find(links, link) == links.end()) links.push_back(link);
  }

  void broadcast_together(const Shape& a, const Shape& b, int axes) {
    for (int axis = 0; axis < axes; ++axis) {
      if (a.at(axis) != 1 && b.at(axis) != 1) add({a[axis], b[axis]});
    }
  }

  void index_into(Value indices, Dim size) {
    if (const std::optional<Dim> largest = largest_index(indices)) add({*largest + 1, size, true});
  }
};

// How far `a` is above `b`. Where only running can tell, the link is taken to hold.
std::optional<int64_t> excess(const SizeLink& link, const Bindings& sizes) try {
  const Dim gap = link.a.substituted(sizes) - link.b.substituted(sizes);
  return gap.is_known() ? gap.value() : 0;
} catch (const Refusal&) {  // sizes within it cannot be broadcast
  return std::nullopt;
}

bool holds(const SizeLink& link, const Bindings& sizes) {
  const std::optional<int64_t> gap = excess(link, sizes);
  return gap && (link.at_most ? *gap <= 0 : *gap == 0);
}

bool touches(const SizeLink& link, const Shape& symbols) {
  return std::ranges::any_of(symbols, [&](Dim symbol) { return mentions(link.a, symbol) || mentions(link.b, symbol); });
}

// What may move to meet a link, the best first. In total = past + new that is the total, which stands alone.
std::vector<Shape> movers_for(const SizeLink& link, const std::vector<Shape>& groups) {
  std::vector<Shape> together;
  std::vector<Shape> apart;
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    if (!touches(link, *group)) continue;
    together.push_back(*group);
    for (const Dim symbol : *group) {
      if (group->size() > 1 && touches(link, {symbol})) apart.push_back({symbol});
    }
  }
  const auto stands_alone = [&](const Shape& symbols) {
    return std::ranges::any_of(symbols, [&](Dim symbol) { return symbol == link.a || symbol == link.b; });
  };
  std::ranges::stable_partition(together, stands_alone);
  std::ranges::stable_partition(apart, stands_alone);
  together.insert(together.end(), apart.begin(), apart.end());
  return together;
}

// Gives the symbols a value at which `link` holds, and those that are `settled` still do.
bool move(const Shape& symbols, const SizeLink& link, SizeLinks settled, Bindings& sizes) {
  constexpr int64_t kNear = 256;
  constexpr int64_t kProbe = 1024;  // a multiple of the usual strides, so that their rounding does not bend the slope
  std::erase_if(settled, [&](const SizeLink& other) { return !touches(other, symbols); });
  Bindings moved = sizes;
  const auto with = [&](int64_t value) -> const Bindings& {
    for (const Dim symbol : symbols) moved[symbol] = value;
    return moved;
  };
  const auto suits = [&](int64_t value) {
    return value >= 1 && holds(link, with(value)) &&
           std::ranges::all_of(settled, [&](const SizeLink& other) { return holds(other, moved); });
  };
  const auto search_around = [&](int64_t centre) {
    for (int64_t distance = 0; distance <= kNear; ++distance) {
      if (!suits(centre + distance) && !suits(centre - distance)) continue;
      sizes = moved;
      return true;
    }
    return false;
  };

  const int64_t now = sizes.at(symbols[0]).value();
  if (search_around(now)) return true;
  const std::optional<int64_t> here = excess(link, with(now));
  const std::optional<int64_t> further = excess(link, with(now + kProbe));
  if (!here || !further || here == further) return false;
  const double steps = static_cast<double>(*here) / (static_cast<double>(*here) - static_cast<double>(*further));
  return search_around(now + static_cast<int64_t>(std::clamp(steps * kProbe, -1e9, 1e9)));
}

}  // namespace

bool mentions(Dim size, Dim symbol) {
  Shape symbols;
  size.collect_symbols(symbols);
  return std::ranges::find(symbols, symbol) != symbols.end();
}

SizeLinks size_links(const Graph& graph) {
  LinkFinder finder;
  for (const Node* node : graph.nodes()) {
    try {
      if (node->is_core()) finder.visit(*node);
    } catch (const Refusal&) {  // a formula overflows, so running must tell
    }
  }
  return std::move(finder.links);
}

void satisfy(const SizeLinks& links, const std::vector<Shape>& groups, Bindings& sizes) {
  constexpr int kMostUnmet = 3;
  SizeLinks settled;
  int unmet = 0;
  for (const SizeLink& link : links) {
    const auto meets_it = [&](const Shape& symbols) { return move(symbols, link, settled, sizes); };
    if (holds(link, sizes) || std::ranges::any_of(movers_for(link, groups), meets_it)) {
      settled.push_back(link);
    } else if (++unmet == kMostUnmet) {
      return;
    }
  }
}

}  // namespace opfit
