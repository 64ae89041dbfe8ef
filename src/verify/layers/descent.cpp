#include "verify/layers/descent.h"

#include <algorithm>
#include <tuple>

#include "verify/difference.h"
#include "verify/layers/similarity.h"

namespace opfit {
namespace {

constexpr size_t kCutsWeighed = 16;
constexpr int kMostUntold = 24;

// The tensor whose verdict, either way, leaves the fewest suspects.
Value most_telling(const GraphIndex& model, const Values& suspects, const ValueSet& cleared) {
  Value best = suspects.front();
  size_t fewest = suspects.size() + 1;
  const size_t weighed = std::min(kCutsWeighed, suspects.size());
  for (size_t i = 0; i < weighed; ++i) {
    const Value cut = suspects[(2 * i + 1) * suspects.size() / (2 * weighed)];
    const ValueSet before = model.upstream(cut, cleared);
    const auto count =
        static_cast<size_t>(std::ranges::count_if(suspects, [&](Value x) { return before.contains(x); }));
    const size_t left = std::max(count, suspects.size() - count - 1);
    if (left < fewest) std::tie(best, fewest) = std::pair(cut, left);
  }
  return best;
}

std::optional<Value> origin_of(const ModelOnRuntime& runnable, const Values& among, bool (*shows)(const Tensor&)) {
  const Feed tensors = runnable.compute(among);
  const auto first = std::ranges::find_if(among, [&](Value x) { return x.producer() && shows(tensors.at(x)); });
  if (first == among.end()) return std::nullopt;
  Values floats = runnable.model.tensors();
  std::erase_if(floats, [&](Value x) {
    const DType dtype = runnable.model.type(x).dtype;
    return dtype != DType::unknown && !is_float(dtype);
  });
  return earliest_bad(runnable.model, *first, floats,
                      [&](Value x) { return if_it_runs([&] { return shows(runnable.compute({x}).at(x)); }); });
}

}  // namespace

Value earliest_bad(const GraphIndex& model, Value bad, const Values& points,
                   const std::function<std::optional<bool>(Value)>& is_bad) {
  ValueSet cleared;
  Values suspects = points;
  for (int untold = 0; untold < kMostUntold;) {
    const ValueSet before = model.upstream(bad, cleared);
    std::erase_if(suspects, [&](Value x) { return !before.contains(x); });
    if (suspects.empty()) break;
    const Value cut = most_telling(model, suspects, cleared);
    const std::optional<bool> verdict = is_bad(cut);
    std::erase(suspects, cut);
    if (!verdict) {
      ++untold;
    } else if (*verdict) {
      bad = cut;
    } else {
      cleared.merge(model.upstream(cut, cleared));
      cleared.insert(cut);
    }
  }
  return bad;
}

std::vector<NonFinite> trace_non_finite(const ModelOnRuntime& runnable) {
  std::vector<NonFinite> origins;
  Values may_be_infinite = runnable.model.graph().output_values();
  if (const std::optional<Value> nan = origin_of(runnable, may_be_infinite, has_nan)) {
    origins.push_back({true, *nan});
    may_be_infinite = nan->producer()->inputs;
    std::erase_if(may_be_infinite, [&](Value x) { return !runnable.model.varies(x); });
  }
  if (const std::optional<Value> infinite = origin_of(runnable, may_be_infinite, has_infinity)) {
    origins.insert(origins.begin(), {false, *infinite});
  }
  return origins;
}

}  // namespace opfit
