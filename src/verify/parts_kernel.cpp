#include <algorithm>
#include <bit>
#include <cmath>

#include "verify/anchors.h"
#include "verify/parts.h"

namespace opfit {
namespace {

constexpr int64_t kFewestValues = 16;
constexpr double kUnlike = 8;   // a slice this many times smaller than the next larger one is another kind of thing
constexpr double kMinor = 0.1;  // of the largest of its kind, or of all slices, or of a probability of 1
constexpr double kRoundingOnly = 1e-5;     // of the whole output
constexpr size_t kMostUnlikeSlices = 256;  // a longer axis holds places or classes, which are alike
constexpr int kBins = 64;
constexpr int kNoPart = -1;

using Indices = std::vector<size_t>;

struct Slice {
  double peak = 0;
  double lowest = 0;
  double sum = 0;
  int64_t count = 0;

  bool may_be_probability() const { return lowest >= 0 && peak <= 1; }
  bool is_rare() const { return peak < kMinor || sum < kMinor * peak * static_cast<double>(count); }
};

// Calls `visit(index along the axis, reference's value, other value)` for each element that the reference has finite.
template <class Visit>
void for_each_element(const std::vector<OutputPair>& calls, size_t axis, const Visit& visit) {
  for (const OutputPair& call : calls) {
    const int64_t run = strides_of(call.shape)[axis];
    for (size_t i = 0; i < call.want.size();) {
      for (int64_t index = 0; index < call.shape[axis]; ++index) {
        for (const size_t end = i + run; i < end; ++i) {
          if (std::isfinite(call.want[i])) visit(index, call.want[i], call.have[i]);
        }
      }
    }
  }
}

// Sorts the slices by size into kinds, and keeps the larger slices of each kind that is more than a few stragglers.
std::vector<Indices> kinds_among(Indices order, const std::vector<Slice>& slices) {
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return slices[i].peak; });
  std::vector<Indices> kinds;
  for (size_t first = 0, end = 1; first < order.size(); first = end++) {
    while (end < order.size() && kUnlike * slices[order[end]].peak > slices[order[end - 1]].peak) ++end;
    const double top = slices[order[first]].peak;
    const bool is_kind = first == 0 || static_cast<double>(end - first) >= kMinor * static_cast<double>(slices.size());
    if (!is_kind || top <= kRoundingOnly * slices[order[0]].peak) continue;
    Indices& kept = kinds.emplace_back();
    for (size_t i = first; i < end && slices[order[i]].peak >= kMinor * top; ++i) kept.push_back(order[i]);
  }
  return kinds;
}

struct Tally {
  void add(double want, double have, double step) {
    const double gap = std::isfinite(have) ? std::max(std::abs(want - have) - step, 0.0) : INFINITY;
    squared_gaps += gap * gap;
    squared_values += want * want;
    bins[want < 0] |= uint64_t{1} << std::min(static_cast<int>(kBins * std::abs(want) / peak), kBins - 1);
    if (seen.size() < kBins / 4 && std::ranges::find(seen, have) == seen.end()) seen.push_back(have);
    if (std::max(want, have) < peak / 2) return;
    const bool has_changed = std::min(want, have) < peak / 4;
    part.detections += want >= peak / 2 || has_changed;
    part.changed_detections += has_changed;
  }

  Part finished() const {
    Part done = part;
    done.error = std::sqrt(squared_gaps / squared_values);
    done.wanted_levels = std::popcount(bins[0]) + std::popcount(bins[1]);
    done.levels = seen.size() < kBins / 4 ? static_cast<int>(seen.size()) : done.wanted_levels;
    return done;
  }

  Part part;
  double peak = 0;
  double squared_gaps = 0;
  double squared_values = 0;
  uint64_t bins[2] = {};
  std::vector<double> seen;
};

void add_parts_along(const std::vector<OutputPair>& calls, size_t axis, bool has_scores, double step,
                     std::vector<Part>& parts) {
  std::vector<Slice> slices(calls[0].shape[axis]);
  for_each_element(calls, axis, [&](int64_t index, double want, double) {
    Slice& slice = slices[index];
    slice.peak = std::max(slice.peak, std::abs(want));
    slice.lowest = std::min(slice.lowest, want);
    slice.sum += std::abs(want);
    ++slice.count;
  });

  std::vector<Tally> tallies;
  std::vector<int> tally_of(slices.size(), kNoPart);
  const auto count_together = [&](const Indices& indices, Part part) {
    if (indices.empty()) return;
    part.index = indices[0];
    Tally tally{std::move(part)};
    int64_t count = 0;
    for (const size_t index : indices) {
      tally.peak = std::max(tally.peak, slices[index].peak);
      count += slices[index].count;
    }
    if (count < kFewestValues || (tally.part.is_scores && tally.peak < 2 * kMinor)) return;  // nothing was detected
    for (const size_t index : indices) tally_of[index] = static_cast<int>(tallies.size());
    tallies.push_back(std::move(tally));
  };
  const auto count_kind = [&](const Indices& kind) {
    if (slices.size() > kMostUnlikeSlices && kind.size() > 1) {
      return count_together(kind, {fmt::format("in the slices like that at index {} of axis {}", kind[0], axis)});
    }
    for (const size_t index : kind) count_together({index}, {fmt::format("at index {} of axis {}", index, axis)});
  };

  Indices rare_scores;
  Indices usual_scores;
  Indices others;
  for (size_t index = 0; index < slices.size(); ++index) {
    const bool is_score = has_scores && slices[index].may_be_probability();
    const bool is_too_short = slices[index].count > 1 && slices[index].count < kFewestValues;
    const bool detects = slices[index].is_rare() || is_too_short || slices.size() == 1;
    (!is_score ? others : detects ? rare_scores : usual_scores).push_back(index);
  }
  count_together(rare_scores, {.place = "in the scores", .is_scores = true});
  count_kind(usual_scores);
  for (const Indices& kind : kinds_among(others, slices)) count_kind(kind);

  for_each_element(calls, axis, [&](int64_t index, double want, double have) {
    if (tally_of[index] != kNoPart) tallies[tally_of[index]].add(want, have, step);
  });
  for (const Tally& tally : tallies) {
    if (tally.squared_values > 0) parts.push_back(tally.finished());
  }
}

}  // namespace

std::vector<Part> parts_of(const std::vector<OutputPair>& calls, bool has_scores, double step) {
  std::vector<Part> parts;
  if (calls.empty()) return parts;
  if (const auto rows = has_scores ? rows_with_detections(calls) : std::nullopt) {
    add_parts_along(*rows, 1, true, step, parts);
    for (Part& part : parts)
      part.place = "among the detections" + (part.is_scores ? "" : ", in column " + std::to_string(part.index));
    return parts;
  }
  if (std::ranges::all_of(calls, [](const OutputPair& call) { return call.want.size() == 1; })) {
    std::vector<OutputPair> lone = calls;  // such as a wake word's score, which is high in only a few calls
    for (OutputPair& call : lone) call.shape = {1};
    add_parts_along(lone, 0, has_scores, step, parts);
    for (Part& part : parts) part.place = "over all samples";
    return parts;
  }
  const Ints& shape = calls[0].shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_in_every_call = std::ranges::all_of(calls, [&](const OutputPair& call) {
      return call.shape.size() == shape.size() && call.shape[axis] == shape[axis];
    });
    if (is_in_every_call && shape[axis] > 1) add_parts_along(calls, axis, has_scores, step, parts);
  }
  // With no detection to go by, the scores of a joined output may be those of the background. They count only if
  // nothing is left of them.
  const bool is_joined = std::ranges::any_of(calls[0].want, [](float value) { return value < 0 || value > 1; });
  if (is_joined) std::erase_if(parts, [](const Part& part) { return part.is_scores && part.levels > 2; });
  return parts;
}

}  // namespace opfit
