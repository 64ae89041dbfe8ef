#include "verify/seeding/sizes.h"

#include <algorithm>
#include <map>

#include "ops/movement.h"
#include "support/error.h"
#include "support/words.h"
#include "verify/seeding/resize_rounding.h"
#include "verify/seeding/seeded_sites.h"

namespace opfit {
namespace {

// Multiples of what networks divide by, frame lengths of audio models, and then whatever is left.
constexpr int64_t kUsualSizes[] = {64,    128, 256, 224, 320, 512, 576, 640, 1024, 4096, 16000,
                                   48000, 32,  16,  8,   7,   5,   4,   3,   2,    1};
constexpr double kCheapWork = 5e9;
constexpr double kCheapBytes = 1 << 26;
constexpr double kMostBytes = 1 << 29;

// Exporters use these for sizes that have nothing to do with each other.
bool is_placeholder(const std::string& label) {
  return label.empty() || label == "?" || label == "None" || label == "-1";
}

// A cache comes first in a Concat, before rows that the model has computed.
bool is_cache(Value input, int axis) {
  return std::ranges::any_of(input.users(), [&](const Node* user) {
    return user->as<Concat>() && user->as<Concat>()->axis == axis && user->inputs[0] == input &&
           user->inputs.back().producer() != nullptr && user->output().is_output();
  });
}

bool is_new(const Bindings& sizes, std::vector<Bindings>& seen) {
  if (std::ranges::find(seen, sizes) != seen.end()) return false;
  seen.push_back(sizes);
  return true;
}

}  // namespace

// Sizes by role, before the graph's links adjust them.
struct SizeChooser::Wish {
  int64_t batch = 1;
  int64_t inner = 1;
  int64_t last = 1;
  int64_t spread = 0;  // between groups of one role
  bool empty_cache = false;
};

SizeChooser::Role SizeChooser::role_of(const Type& type, int axis) {
  const std::string label = lowercase(type.shape[axis].label());
  if ((axis == 0 && type.rank() > 1) || label.find("batch") != std::string::npos) return Role::batch;
  if (label.find("channel") != std::string::npos) return Role::channels;
  return axis == type.rank() - 1 ? Role::last : Role::inner;
}

SizeChooser::SizeChooser(const Graph& graph) : graph_(graph) {
  std::map<std::string, size_t> by_label;
  std::map<Role, int64_t> labelled;
  for (const Value input : graph.input_values()) {
    std::map<Role, int64_t> unlabelled;  // those of two inputs are more often equal than not
    for (int axis = 0; axis < input.rank(); ++axis) {
      const Dim size = input.dim(axis);
      if (!size.is_symbol()) continue;
      const bool has_label = !is_placeholder(size.label());
      const size_t index = has_label ? by_label.emplace(size.label(), groups_.size()).first->second : groups_.size();
      if (index == groups_.size()) {
        const Role role = role_of(input.type(), axis);
        groups_.push_back({{}, role, (has_label ? labelled : unlabelled)[role]++, true});
      }
      groups_[index].symbols.push_back(size);
      groups_[index].is_cache = groups_[index].is_cache && is_cache(input, axis);
    }
  }
  if (!groups_.empty()) links_ = size_links(graph);
}

int64_t SizeChooser::size_of(const Bindings& sizes, Role role) const {
  const auto first = std::ranges::find(groups_, role, &Group::role);
  return first == groups_.end() ? 0 : sizes.at(first->symbols[0]).value();
}

Bindings SizeChooser::bound(const Wish& wish) const {
  constexpr int64_t kPlaces = 4;
  Bindings sizes;
  for (const Group& group : groups_) {
    const int64_t side = (group.role == Role::inner ? wish.inner : wish.last) + wish.spread * (group.place % kPlaces);
    const int64_t size = group.role == Role::batch ? wish.batch : group.role == Role::channels ? 3 : side;
    for (const Dim symbol : group.symbols) sizes[symbol] = wish.empty_cache && group.is_cache ? 0 : size;
  }
  for (const Value input : graph_.input_values()) {
    const std::optional<Grid> grid = grid_of_sites(input);
    if (grid && input.dim(0).is_symbol()) sizes[input.dim(0)] = seeded_site_count(*grid, wish.batch > 1);
  }
  return sizes;
}

Bindings SizeChooser::solved(const Wish& wish) const {
  std::vector<Shape> symbols;
  for (const Group& group : groups_) symbols.push_back(group.symbols);
  Bindings sizes = bound(wish);
  satisfy(links_, symbols, sizes);
  return sizes;
}

bool SizeChooser::offer_usual(const Taker& take) const {
  constexpr int kEnoughPerFamily = 12;
  if (groups_.empty()) return take({{}, forecast(graph_, {}).value_or(Forecast())});

  // Either all sizes grow together, or only the last does: an inner one may be a batch or channels, unlabelled.
  std::vector<std::vector<Wish>> families(4);
  for (const int64_t size : kUsualSizes) {
    families[0].push_back({1, size, size});
    families[1].push_back({1, 1, size});
    families[2].push_back({1, 3, size});
  }
  for (const int64_t size : {2, 4, 64}) families[3].push_back({size, size, size});  // a first axis that is no batch

  std::vector<Bindings> seen;
  std::vector<SizeChoice> costly;
  for (const std::vector<Wish>& wishes : families) {
    // Sizes that suit as they are come first, so that 224x224 is not passed over for 64x784.
    std::vector<Bindings> candidates;
    std::vector<Bindings> moved;
    for (const Wish& wish : wishes) {
      Bindings sizes = solved(wish);
      (sizes == bound(wish) ? candidates : moved).push_back(std::move(sizes));
    }
    candidates.insert(candidates.end(), moved.begin(), moved.end());
    int offers = 0;
    for (const Bindings& sizes : candidates) {
      const std::optional<Forecast> found = is_new(sizes, seen) ? forecast(graph_, sizes) : std::nullopt;
      if (!found || found->largest_bytes > kMostBytes) continue;
      if (found->work > kCheapWork || found->largest_bytes > kCheapBytes) {
        costly.push_back({sizes, *found});
        continue;
      }
      if (take({sizes, *found})) return true;
      if (++offers == kEnoughPerFamily) break;
    }
  }
  std::ranges::stable_sort(costly, {}, [](const SizeChoice& choice) { return choice.forecast.work; });
  return std::ranges::any_of(costly, take);
}

std::vector<SizeChooser::Wish> SizeChooser::wishes_for(SizeAim aim, const SizeChoice& usual) const {
  constexpr int64_t kSpread = 4;  // keeps what is odd odd, and what is no multiple of 4 so
  constexpr double kSlightWork = 1e8;
  const int64_t batch = std::max<int64_t>(size_of(usual.sizes, Role::batch), 1);
  const int64_t inner = size_of(usual.sizes, Role::inner);
  const int64_t last = size_of(usual.sizes, Role::last);
  const auto even = [](int64_t size, int64_t eighths) { return size * eighths / 32 * 4 + 2; };
  const auto odd = [](int64_t size, int64_t eighths, int64_t rest) { return size * eighths / 32 * 4 + rest; };
  std::vector<Wish> wishes;
  // The later wishes of each list are for models that ask more of their sizes than their graph shows.
  switch (aim) {
    case SizeAim::unequal:
      return {{batch + 1, even(inner, 6), even(last, 11), kSpread},
              {batch + 1, even(inner, 4), even(last, 6), kSpread},
              {batch, even(inner, 6), even(last, 11)},
              {batch + 1, inner * 3 / 2, last * 2},
              {batch + 1, inner, last},
              {batch, inner * 3 / 2, last * 2},
              {batch, inner, last * 2}};
    case SizeAim::odd:
      return {{usual.forecast.work < kSlightWork ? batch + 2 : batch, odd(inner, 7, 3), odd(last, 5, 5), kSpread},
              {batch, odd(inner, 9, 3), odd(last, 8, 1)},
              {batch, inner, odd(last, 8, 1)}};
    case SizeAim::smallest:
      for (int64_t size = 1; size < std::max({inner, last, batch}); size += 1 + size / 4) {
        wishes.push_back({1, std::min(size, inner), std::min(size, last)});
      }
      return wishes;
    case SizeAim::empty_cache:
      if (std::ranges::none_of(groups_, &Group::is_cache)) return {};
      return {{2, 5, 5, 0, true}, {1, 5, 5, 0, true}};
    case SizeAim::resize_ties:
    case SizeAim::resize_lengths:
      break;
  }

  const bool is_for_ties = aim == SizeAim::resize_ties;
  const Resizes resizes = is_for_ties ? nearest_resizes(graph_) : inexactly_scaled_resizes(graph_);
  constexpr int64_t kLong = 8192;  // an error of a millionth in a scale adds up to a cell only on a long axis
  double best = 0;
  for (int64_t step = 1; !resizes.empty() && step <= (is_for_ties ? 128 : 1024); ++step) {
    const int64_t side = std::max(inner, last) / 4 + step;
    const Wish wish = is_for_ties ? Wish{batch, side, side} : Wish{batch, std::min<int64_t>(inner, 16), kLong + step};
    const Bindings sizes = bound(wish);
    const double doubt =
        is_for_ties ? static_cast<double>(doubtful_cells(resizes, sizes)) : nearness_to_next_length(resizes, sizes);
    if (doubt > best) wishes.insert(wishes.begin(), wish);
    best = std::max(best, doubt);
  }
  return wishes;
}

bool SizeChooser::offer(SizeAim aim, const SizeChoice& usual, const Taker& take) const {
  constexpr double kGrowth = 2.5;
  if (usual.sizes.empty()) return false;
  std::vector<Bindings> seen;
  for (const Wish& wish : wishes_for(aim, usual)) {
    const Bindings sizes = solved(wish);
    const std::optional<Forecast> found = is_new(sizes, seen) ? forecast(graph_, sizes) : std::nullopt;
    if (!found || found->starved_layers > usual.forecast.starved_layers) continue;
    if (found->work > std::max(kCheapWork, kGrowth * usual.forecast.work)) continue;
    if (found->largest_bytes > std::max(kCheapBytes, kGrowth * usual.forecast.largest_bytes)) continue;
    if (take({sizes, *found})) return true;
  }
  return false;
}

std::optional<Bindings> usual_sizes(const Graph& graph) {
  std::optional<Bindings> first;
  SizeChooser(graph).offer_usual([&](const SizeChoice& choice) {
    first = choice.sizes;
    return true;
  });
  return first;
}

Type substituted(const Type& type, const Bindings& bindings) {
  Type result = type;
  for (Dim& size : result.shape) size = size.substituted(bindings);
  return result;
}

}  // namespace opfit
