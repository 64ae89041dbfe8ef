#include "quantize/mixture.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "quantize/calibrate.h"
#include "quantize/ranges.h"

namespace opfit {
namespace {

constexpr int64_t kLongestAxis = 1 << 20;

float span_of(const PartRange& part) { return std::max(part.high, 0.0F) - std::min(part.low, 0.0F); }

// Two strides in units of their greatest common divisor, if those are known.
std::optional<std::pair<int64_t, int64_t>> in_common_units(Dim a, Dim b) {
  if (a == 0 || b == 0) return std::nullopt;
  if (a.is_known() && b.is_known()) {
    const int64_t unit = std::gcd(a.value(), b.value());
    return std::pair(a.value() / unit, b.value() / unit);
  }
  if (const Dim k = floor_div(a, b); k.is_known() && k * b == a) return std::pair(k.value(), 1);
  if (const Dim k = floor_div(b, a); k.is_known() && k * a == b) return std::pair(1, k.value());
  return std::nullopt;
}

// Mixture::owners for one axis of a reshaped value. Empty unless the index on that axis determines an element's part.
Ints reshaped_owners(const Mixture& given, const Shape& from, const Shape& to, int axis) {
  const auto stride = [](const Shape& shape, int of) { return product(Shape(shape.begin() + of + 1, shape.end())); };
  const auto strides = in_common_units(stride(from, given.axis), stride(to, axis));
  if (!strides || !is_traceable(to[axis]) || std::max(strides->first, strides->second) > kLongestAxis) return {};
  const auto [old_stride, new_stride] = *strides;
  const int64_t old_period = old_stride * std::ssize(given.owners);
  const int64_t new_period = new_stride * to[axis].value();
  if (std::max(old_period, new_period) > kLongestAxis || std::lcm(old_period, new_period) > kLongestAxis) return {};
  Ints owners(to[axis].value(), -1);
  for (int64_t place = 0, end = std::lcm(old_period, new_period); place < end; ++place) {
    const int64_t owner = given.owners[place % old_period / old_stride];
    int64_t& known = owners[place % new_period / new_stride];
    if (known >= 0 && known != owner) return {};
    known = owner;
  }
  return owners;
}

}  // namespace

Ints Mixture::indices_of(int64_t part) const {
  Ints indices = axis_range(0, std::ssize(owners));
  std::erase_if(indices, [&](int64_t index) { return owners[index] != part; });
  return indices;
}

bool is_traceable(Dim size) { return size.is_known() && size.value() > 0 && size.value() <= kLongestAxis; }

// With 8 bits, each part must keep at least 16 levels. A user who asks for 16 bits expects more, so then it is 256.
void judge(Mixture& mixture, Width width) {
  const float levels = width == Width::int8 ? 256 : 32768;
  const int enough = width == Width::int8 ? 16 : 256;
  const float whole = span_of(std::accumulate(mixture.parts.begin(), mixture.parts.end(), PartRange{}, hull));
  float fewest = levels;
  for (const PartRange& part : mixture.parts) {
    if (part.low < part.high) fewest = std::min(fewest, levels * span_of(part) / whole);
  }
  mixture.fewest_levels = std::max(static_cast<int>(fewest), 1);
  mixture.is_uneven = mixture.fewest_levels < enough || std::ranges::any_of(mixture.parts, &PartRange::is_index);
}

// A few near-zero channels among many are taken for dead features, and do not form a part of their own.
std::optional<Mixture> grouped_by_gaps(const std::vector<PartRange>& bounds, int axis, Width width) {
  constexpr float kGap = 4;
  constexpr float kFaint = 0.25F;
  constexpr size_t kFewOneIn = 16;
  Ints order = axis_range(0, std::ssize(bounds));
  std::erase_if(order, [&](int64_t i) { return bounds[i].low >= bounds[i].high; });
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return bounds[i].reach(); });

  Mixture mixture{.axis = axis, .owners = Ints(bounds.size(), 0)};
  int64_t part = 0;
  for (size_t place = 1; place < order.size(); ++place) {
    const float reach = bounds[order[place]].reach();
    const bool is_dead = reach < kFaint && (order.size() - place) * kFewOneIn < order.size();
    if (!is_dead && reach * kGap <= bounds[order[place - 1]].reach()) ++part;
    mixture.owners[order[place]] = part;
  }
  if (part == 0) return std::nullopt;
  for (int64_t i = 0; i <= part; ++i) mixture.parts.push_back(hull_of(bounds, mixture.indices_of(i)));
  judge(mixture, width);
  return mixture.is_uneven ? std::optional(mixture) : std::nullopt;
}

std::optional<Mixture> uneven_channels(Value x, const Observations& seen, Width width) {
  if (!is_activation(x) || !is_quantizable(seen.at(x))) return std::nullopt;
  return grouped_by_gaps(channel_bounds(seen.at(x)), x.rank() - 1, width);
}

Mixture reshaped(const Mixture& given, const Shape& from, const Shape& to) {
  for (int axis = static_cast<int>(to.size()); axis-- > 0;) {
    if (Ints owners = reshaped_owners(given, from, to, axis); !owners.empty()) return {given.parts, axis, owners};
  }
  return {given.parts};
}

Mixture sliced(const Mixture& given, const Range& range) {
  if (!range.start.is_known() || !is_traceable(range.count)) return {given.parts};
  Mixture result{.axis = given.axis};
  std::map<int64_t, int64_t> numbers;
  for (int64_t i = 0; i < range.count.value(); ++i) {
    const int64_t owner = given.owners.at(range.start.value() + i * range.step);
    const auto [number, is_new] = numbers.try_emplace(owner, std::ssize(numbers));
    if (is_new) result.parts.push_back(given.parts[owner]);
    result.owners.push_back(number->second);
  }
  return result;
}

}  // namespace opfit
