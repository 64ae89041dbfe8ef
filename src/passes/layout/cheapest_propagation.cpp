#include <algorithm>

#include "passes/layout/axes.h"
#include "passes/layout/min_cut.h"
#include "passes/layout/region.h"

namespace opfit {
namespace {

// The costs are ordered: first the number of Transposes, then their size, then their rank, then the number of Reshapes.
constexpr int64_t kTransposeCost = int64_t{1} << 40;
constexpr int64_t kOffLastAxisCost = kTransposeCost / 8;
constexpr int64_t kFlagDiscount = kTransposeCost / 16;  // for a Transpose that a MatMul's flag may replace
constexpr int64_t kCostPerByte = 64;
constexpr int64_t kCostPerAxis = 4;
constexpr int64_t kReshapeCost = 1;
constexpr double kLargestCountedBytes = 1 << 27;
constexpr double kGuessedSize = 32;

// Whether two transposes of a value arrange its elements alike.
bool have_same_order(const Shape& shape, const Perm& a, const Perm& b) {
  for (int i = 0, j = 0; i < a.rank(); ++i) {
    if (shape[a[i]] == 1) continue;
    while (shape[b[j]] == 1) ++j;
    if (a[i] != b[j++]) return false;
  }
  return true;
}

bool have_same_shape(const Shape& shape, const Perm& a, const Perm& b) {
  return std::ranges::equal(a.axes(), b.axes(), [&](int64_t i, int64_t j) { return shape[i] == shape[j]; });
}

// A value that is needed in one form, and the users that need it. It is converted once, however many users there are.
// Each member of the region is either kept as it is, or permuted: changed to work on transposed tensors.
struct Demand {
  Perm form;  // of the value's root
  bool always = false;
  bool by_matmul = false;
  std::vector<int> if_kept, if_permuted;  // members that need this form if they are kept, or permuted
  int producer = -1;                      // the member that produces the value, or -1
  int64_t cost_if_kept = 0;               // the cost of the conversion if the producer is kept
  int64_t cost_if_permuted = 0;

  int64_t cost(const std::vector<bool>& permuted) const {
    const auto is_permuted = [&](int member) { return permuted[member]; };
    if (!always && std::ranges::all_of(if_kept, is_permuted) && std::ranges::none_of(if_permuted, is_permuted))
      return 0;
    return producer >= 0 && permuted[producer] ? cost_if_permuted : cost_if_kept;
  }
};

bool swaps_last_axes(Ints from, const Ints& to) {
  if (from.size() >= 2) std::swap(from.back(), from[from.size() - 2]);
  return from == to;
}

int64_t conversion_cost(Value root, const Perm& from, const Demand& demand) {
  const Shape& shape = root.shape();
  const Perm& to = demand.form;
  if (have_same_order(shape, from, to)) return have_same_shape(shape, from, to) ? 0 : kReshapeCost;
  double bytes = byte_size(root.dtype());
  for (const Dim size : shape) bytes *= size.is_known() ? static_cast<double>(size.value()) : kGuessedSize;
  const bool is_flag =
      demand.by_matmul && swaps_last_axes(order_of_elements(shape, from), order_of_elements(shape, to));
  const int64_t discount = is_flag ? kFlagDiscount : 0;
  return kTransposeCost - discount + kCostPerByte * static_cast<int64_t>(std::min(bytes, kLargestCountedBytes)) +
         kCostPerAxis * root.rank();
}

bool is_only_data(const Node& user, Value x) {
  return std::ranges::count(std::span(user.inputs).subspan(data_input_count(user)), x) == 0;
}

void add_demands_on(Value root, const Region& region, std::vector<Demand>& demands) {
  const size_t first = demands.size();
  const auto demand = [&](const Perm& perm) -> Demand& {
    for (Demand& each : std::span(demands).subspan(first)) {
      if (have_same_order(root.shape(), each.form, perm) && have_same_shape(root.shape(), each.form, perm)) return each;
    }
    return demands.emplace_back(Demand{perm});
  };

  const Perm unchanged = Perm::identity(root.rank());
  std::vector<std::pair<Value, Perm>> views;
  views.reserve(4);
  views.emplace_back(root, unchanged);
  for (size_t i = 0; i < views.size(); ++i) {
    const auto [x, perm] = std::move(views[i]);
    if (x.is_output()) demand(perm).always = true;
    for (const Node* user : x.users()) {
      const int member = region.index_of(user);
      if (member >= 0 && is_only_data(*user, x)) {
        demand(perm).if_kept.push_back(member);
        demand(perm.then(region.members()[member].propagation.in)).if_permuted.push_back(member);
      } else if (const std::optional<Perm> further = transposition(*user)) {
        views.emplace_back(user->output(), perm.then(*further));
      } else {
        demand(perm).always = true;
        demand(perm).by_matmul |= user->as<MatMul>() != nullptr;
      }
    }
  }

  const int producer = region.index_of(root.producer());
  const Perm& permuted = producer >= 0 ? region.members()[producer].propagation.out : unchanged;
  for (Demand& each : std::span(demands).subspan(first)) {
    each.producer = producer;
    each.cost_if_kept = conversion_cost(root, unchanged, each);
    each.cost_if_permuted = conversion_cost(root, permuted, each);
  }
}

std::vector<Demand> demands_around(const Region& region) {
  std::vector<Demand> demands;
  demands.reserve(4 * region.members().size());
  FlatSet<Value, ValueHash> seen;
  for (const Region::Member& member : region.members()) {
    for (const Value root : roots_around(*member.node)) {
      if (seen.insert(root)) add_demands_on(root, region, demands);
    }
    const Value result = member.node->output();
    demands.push_back(
        {.always = true,
         .producer = region.index_of(member.node),
         .cost_if_kept = is_off_last_axis(member.node->op, result.rank()) ? kOffLastAxisCost : 0,
         .cost_if_permuted = is_off_last_axis(member.propagation.op, result.rank()) ? kOffLastAxisCost : 0});
  }
  return demands;
}

// The min-cut problem, with one vertex for each member. Members on the source's side of the cut are permuted.
class PropagationNetwork {
 public:
  explicit PropagationNetwork(size_t members) : members_(members) {
    for (size_t i = 0; i < members; ++i) network_.add_vertex();
  }

  // A cut can only express the cost of two members being on different sides. A cost of their being on the same side is
  // charged whatever the producer does, so the network may overestimate a choice, but never underestimates one.
  void add(const Demand& demand) {
    const int64_t least = std::min(demand.cost_if_kept, demand.cost_if_permuted);
    const int producer = demand.producer >= 0 ? vertex(demand.producer) : MinCut::kSink;
    if (demand.always) {
      network_.add_edge(MinCut::kSource, producer, demand.cost_if_kept - least);
      network_.add_edge(producer, MinCut::kSink, demand.cost_if_permuted - least);
      return;
    }
    if (!demand.if_kept.empty()) {
      const int all_permuted = joint(demand.if_kept, false);
      network_.add_edge(MinCut::kSource, all_permuted, demand.cost_if_kept);
      network_.add_edge(producer, all_permuted, demand.cost_if_permuted - least);
    }
    if (!demand.if_permuted.empty()) {
      const int any_permuted = joint(demand.if_permuted, true);
      network_.add_edge(any_permuted, MinCut::kSink, demand.cost_if_permuted);
      network_.add_edge(any_permuted, producer, demand.cost_if_kept - least);
    }
  }

  std::vector<bool> solve(bool eager) {
    const std::vector<bool> sides = network_.solve(eager);
    return {sides.begin() + vertex(0), sides.begin() + vertex(static_cast<int>(members_))};
  }

 private:
  static int vertex(int member) { return member + 2; }

  // With `any`, a vertex that counts as permuted if any of the members is; without, only if all of them are.
  int joint(const std::vector<int>& members, bool any) {
    if (members.size() == 1) return vertex(members[0]);
    const int result = network_.add_vertex();
    for (const int member : members) {
      network_.add_edge(any ? vertex(member) : result, any ? result : vertex(member), MinCut::kUnbounded);
    }
    return result;
  }

  size_t members_;
  MinCut network_;
};

}  // namespace

std::vector<int> cheapest_propagation(const Region& region, bool eager) {
  const size_t count = region.members().size();
  const std::vector<Demand> demands = demands_around(region);
  PropagationNetwork network(count);
  for (const Demand& demand : demands) network.add(demand);
  const std::vector<bool> permuted = network.solve(eager);

  const std::vector<bool> as_it_is(count, false);
  int64_t gain = 0;
  for (const Demand& demand : demands) gain += demand.cost(as_it_is) - demand.cost(permuted);
  if (gain < (eager ? 0 : 1)) return {};
  std::vector<int> members;
  for (size_t i = 0; i < count; ++i) {
    if (permuted[i]) members.push_back(static_cast<int>(i));
  }
  return members;
}

}  // namespace opfit
