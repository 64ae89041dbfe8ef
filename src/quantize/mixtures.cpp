#include "quantize/mixtures.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "passes/match.h"
#include "quantize/calibrate.h"
#include "quantize/plan.h"

namespace opfit {
namespace {

constexpr int64_t kLongestAxis = 1 << 20;

PartRange hull(const PartRange& a, const PartRange& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.is_index || b.is_index};
}

float span_of(const PartRange& part) { return std::max(part.high, 0.0F) - std::min(part.low, 0.0F); }

PartRange hull_of(const std::vector<PartRange>& each, const Ints& indices) {
  PartRange all = each.at(indices.at(0));
  for (const int64_t index : indices) all = hull(all, each[index]);
  return all;
}

bool is_traceable(Dim size) { return size.is_known() && size.value() > 0 && size.value() <= kLongestAxis; }

// A part must keep 16 levels of 8 bits. Whoever asks for 16 bits expects more of them.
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

std::vector<PartRange> channel_bounds(const Statistics& seen) {
  std::vector<PartRange> bounds;
  for (size_t c = 0; c < seen.channels(); ++c) bounds.push_back({seen.channel_low[c], seen.channel_high[c]});
  return bounds;
}

// For each index of the axis.
std::vector<PartRange> constant_bounds(Value constant, int axis) {
  const Tensor values = *known_values(constant);
  Statistics seen;
  seen.add(values.transposed(Perm::moving(values.rank(), axis, values.rank() - 1)), true);
  return channel_bounds(seen);
}

// A few faint channels among many are dead features, not a part with a meaning of its own.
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

// The owners along one axis of a reshaped value. Empty unless the index on that axis alone tells an element's part.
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

class Tracer {
 public:
  Tracer(const Graph& graph, const Observations& seen, Width width)
      : seen_(seen), width_(width), near_outputs_(values_near_outputs(graph)) {
    for (const Value input : graph.input_values()) {
      if (std::optional<Mixture> mixture = uneven_channels(input, seen, width)) found_[input] = std::move(*mixture);
    }
    for (const Node* node : graph.nodes()) {
      if (!node->is_core() || node->outputs.empty()) continue;
      note_meaning(*node);
      const Value y = node->output();
      if (!is_activation(y) || !is_quantizable(seen.at(y))) continue;
      if (std::optional<Mixture> mixture = mixture_from(*node)) found_[y] = settled(std::move(*mixture), *node);
    }
  }

  Mixtures take() && { return std::move(found_); }

 private:
  void note_meaning(const Node& n) {
    const bool keeps_probability = passes_values(n) || binary_node(n.output(), BinaryFn::mul);
    const auto is_known = [&](Value x) { return !x.is_float() || probabilities_.contains(x); };
    if (is_probability(n) || (keeps_probability && n.output().is_float() && std::ranges::all_of(n.inputs, is_known)))
      probabilities_.insert(n.output());

    const bool picks = n.as<ArgReduce>() || n.as<TopK>() || n.as<NonMaxSuppression>() || n.as<NonZero>();
    if (!picks && std::ranges::none_of(n.inputs, [&](Value x) { return indices_.contains(x); })) return;
    for (const Value y : n.outputs) {
      if (is_integer(y.kind())) indices_.insert(y);
    }
  }

  const Mixture* mixture_of(Value x) const {
    const auto found = found_.find(x);
    return found == found_.end() ? nullptr : &found->second;
  }

  const Mixture* uneven(Value x) const { return mixture_of(x) && mixture_of(x)->is_uneven ? mixture_of(x) : nullptr; }

  // Probabilities get 256 levels from 0 to 1 however low calibration saw them, so they lose nothing beside each other.
  PartRange bounds_of(Value x) const {
    if (probabilities_.contains(x)) return {0, 1};
    const Statistics seen = is_activation(x) ? Statistics{} : Statistics::of_all(*known_values(x));
    const Statistics& known = is_activation(x) ? seen_.at(x) : seen;
    if (!is_quantizable(known)) return {};
    return {known.low, known.high, uneven(x) && std::ranges::any_of(uneven(x)->parts, &PartRange::is_index)};
  }

  std::optional<Mixture> mixture_from(const Node& n) const {
    if (n.as<Cast>() && indices_.contains(n.input(0))) return Mixture{{hull(bounds_of(n.output()), {0, 0, true})}};
    if (n.as<Concat>()) return joined(n);
    if (is_an_input(n.output())) {
      if (std::optional<Mixture> channels = uneven_channels(n.output(), seen_, width_)) return channels;
    }
    if (n.as<Transpose>() || n.as<Reshape>() || n.as<Slice>()) return moved(n);
    const auto carrier = std::ranges::find_if(n.inputs, [&](Value x) { return uneven(x); });
    if (carrier == n.inputs.end()) return spread_by_constant(n);
    if (is_elementwise_arithmetic(n)) return computed(n, *carrier);

    const Mixture& given = *uneven(*carrier);
    const std::optional<int> axis =
        given.axis >= 0 && *carrier == n.input(0) ? untouched_axis(n, given.axis) : std::nullopt;
    if (axis) return Mixture{given.parts, *axis, given.owners};
    const bool keeps_elements = passes_values(n) || n.as<Select>() || n.as<TopK>() || n.as<ScatterND>() ||
                                n.as<ScatterElements>() || !n.bodies.empty();
    return keeps_elements ? std::optional(Mixture{given.parts}) : std::nullopt;
  }

  std::optional<Mixture> moved(const Node& n) const {
    const Mixture* given = mixture_of(n.input(0));
    if (given == nullptr) return std::nullopt;
    if (given->axis < 0) return *given;
    if (const auto* op = n.as<Transpose>())
      return Mixture{given->parts, op->perm.position_of(given->axis), given->owners};
    if (const auto* op = n.as<Slice>()) return sliced(*given, op->ranges[given->axis]);
    return reshaped(*given, n.input(0).shape(), n.output().shape());
  }

  Mixture joined(const Node& n) const {
    Mixture along{.axis = n.as<Concat>()->axis};
    bool is_laid_out = is_traceable(n.output().dim(along.axis));
    for (const Value x : n.inputs) {
      const Mixture* own = mixture_of(x);
      const bool nests = own && own->parts.size() > 1 && (own->axis == along.axis || own->is_uneven);
      is_laid_out = is_laid_out && is_traceable(x.dim(along.axis)) && (!nests || own->axis == along.axis);
      for (int64_t i = 0; is_laid_out && i < x.dim(along.axis).value(); ++i)
        along.owners.push_back(std::ssize(along.parts) + (nests ? own->owners[i] : 0));
      for (const PartRange& part : nests ? own->parts : std::vector{bounds_of(x)}) along.parts.push_back(part);
    }
    judge(along, width_);
    const std::optional<Mixture> across = stacked(n);
    if (across && (across->is_uneven || !along.is_uneven)) return *across;
    return is_laid_out ? along : Mixture{along.parts};
  }

  // Rows with the same columns, as from the levels of a feature pyramid.
  std::optional<Mixture> stacked(const Node& n) const {
    const Mixture* first = mixture_of(n.input(0));
    if (!first || first->parts.size() < 2 || first->axis < 0 || first->axis == n.as<Concat>()->axis)
      return std::nullopt;
    Mixture all = *first;
    for (const Value x : n.inputs) {
      const Mixture* own = mixture_of(x);
      if (!own || own->axis != all.axis || own->owners != all.owners) return std::nullopt;
      std::ranges::transform(all.parts, own->parts, all.parts.begin(), hull);
    }
    judge(all, width_);
    return all;
  }

  Mixture computed(const Node& n, Value carrier) const {
    Mixture result = *uneven(carrier);
    if (result.axis >= 0 && carrier.dim(result.axis) != n.output().dim(result.axis)) result = {result.parts};
    std::vector<std::vector<PartRange>> operands(result.parts.size());
    for (const Value x : n.inputs) {
      const Mixture* own = mixture_of(x);
      const bool is_alike =
          x == carrier || (own && own->axis >= 0 && own->axis == result.axis && own->owners == result.owners);
      const bool varies = is_weights(x) && result.axis >= 0 && x.dim(result.axis) != 1;
      const std::vector<PartRange> by_index = varies ? constant_bounds(x, result.axis) : std::vector<PartRange>{};
      const PartRange whole = bounds_of(x);
      for (int64_t i = 0; i < std::ssize(operands); ++i)
        operands[i].push_back(is_alike ? own->parts[i] : varies ? hull_of(by_index, result.indices_of(i)) : whole);
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      result.parts[i] = result_bounds(n, operands[i]).value_or(bounds_of(n.output()));
      result.parts[i].is_index = !n.as<Unary>() && std::ranges::any_of(operands[i], &PartRange::is_index);
    }
    return result;
  }

  // As in sigmoid(x) * [640, 640, 640, 640, 1].
  std::optional<Mixture> spread_by_constant(const Node& n) const {
    if (!n.as<Binary>() || !near_outputs_.contains(n.output())) return std::nullopt;
    const size_t place = is_weights(n.input(0)) ? 0 : 1;
    const Value constant = n.input(place);
    if (!is_weights(constant)) return std::nullopt;
    for (int axis = constant.rank(); axis-- > 0;) {
      if (constant.dim(axis) == 1 || !is_traceable(constant.dim(axis))) continue;
      std::vector<PartRange> bounds = observed_along(n.output(), axis);
      if (bounds.empty()) {
        std::vector<PartRange> operands(2, bounds_of(n.input(1 - place)));
        for (const PartRange& each : constant_bounds(constant, axis)) {
          operands[place] = each;
          bounds.push_back(result_bounds(n, operands).value_or(bounds_of(n.output())));
        }
      }
      if (std::optional<Mixture> mixture = grouped_by_gaps(bounds, axis, width_)) return mixture;
    }
    return std::nullopt;
  }

  // Empty but for the last axis, the only one that calibration looks along.
  std::vector<PartRange> observed_along(Value x, int axis) const {
    return axis == x.rank() - 1 ? channel_bounds(seen_.at(x)) : std::vector<PartRange>{};
  }

  // Narrows the bounds to what calibration saw.
  Mixture settled(Mixture mixture, const Node& n) const {
    const PartRange whole = bounds_of(n.output());
    const std::vector<PartRange> observed =
        passes_values(n) || mixture.axis < 0 ? std::vector<PartRange>{} : observed_along(n.output(), mixture.axis);
    for (int64_t i = 0; i < std::ssize(mixture.parts); ++i) {
      PartRange& part = mixture.parts[i];
      const PartRange known =
          observed.empty() || probabilities_.contains(n.output()) ? part : hull_of(observed, mixture.indices_of(i));
      part.low = std::clamp(known.low, whole.low, whole.high);
      part.high = std::clamp(known.high, whole.low, whole.high);
    }
    judge(mixture, width_);
    return mixture;
  }

  const Observations& seen_;
  const Width width_;
  const ValueSet near_outputs_;
  ValueSet probabilities_;
  ValueSet indices_;
  Mixtures found_;
};

}  // namespace

Ints Mixture::indices_of(int64_t part) const {
  Ints indices = axis_range(0, std::ssize(owners));
  std::erase_if(indices, [&](int64_t index) { return owners[index] != part; });
  return indices;
}

Mixtures trace_mixtures(const Graph& graph, const Observations& seen, Width width) {
  return Tracer(graph, seen, width).take();
}

std::optional<Mixture> uneven_channels(Value x, const Observations& seen, Width width) {
  if (!is_activation(x) || !is_quantizable(seen.at(x))) return std::nullopt;
  return grouped_by_gaps(channel_bounds(seen.at(x)), x.rank() - 1, width);
}

ValueSet values_near_outputs(const Graph& graph) {
  Values pending = graph.output_values();
  ValueSet found;
  while (!pending.empty()) {
    const Value x = pending.back();
    pending.pop_back();
    if (!is_activation(x) || !found.insert(x).second || !x.producer() || !x.producer()->is_core()) continue;
    const Node& n = *x.producer();
    const bool has_one_source = std::ranges::count_if(n.inputs, is_activation) == 1;
    if (n.op.traits().nature == Nature::movement || n.as<TopK>() || (is_elementwise_arithmetic(n) && has_one_source))
      pending.insert(pending.end(), n.inputs.begin(), n.inputs.end());
  }
  return found;
}

std::optional<int> untouched_axis(const Node& n, int axis) {
  const Value x = n.input(0);
  const Value y = n.output();
  const int from_end = axis + y.rank() - x.rank();
  const auto if_so = [](bool holds, int result) { return holds ? std::optional(result) : std::nullopt; };
  if (const auto* op = n.as<Gather>())
    return if_so(axis != op->axis && axis >= op->batch_dims, axis < op->axis ? axis : from_end);
  if (const auto* op = n.as<GatherND>()) return if_so(axis >= op->batch_dims + n.input(1).dim(-1).value(), from_end);
  if (y.rank() != x.rank() || y.dim(axis) != x.dim(axis)) return std::nullopt;
  if (const auto* op = n.as<GatherElements>()) return if_so(axis != op->axis, axis);
  if (const auto* op = n.as<Pool>()) return if_so(op->channels_last && axis == x.rank() - 1, axis);
  if (const auto* op = n.as<Resize>()) return if_so(op->channels_last && axis == x.rank() - 1, axis);
  return if_so(n.as<Reduce>() || n.as<Pad>() || n.as<Tile>() || n.as<Broadcast>(), axis);
}

bool is_elementwise_arithmetic(const Node& n) { return n.as<Unary>() || n.as<Clip>() || n.as<Binary>(); }

bool is_probability(const Node& n) {
  return unary_node(n.output(), UnaryFn::sigmoid) || (n.as<Softmax>() && !n.as<Softmax>()->log);
}

// The op is run on a grid over its operands' ranges, with their ends and the points nearest to zero.
std::optional<PartRange> result_bounds(const Node& n, const std::vector<PartRange>& operands) {
  const int steps = operands.size() == 1 ? 64 : 1;
  const auto points_of = [&](const PartRange& part) {
    Floats points{std::clamp(0.0F, part.low, part.high)};
    for (int i = 0; i <= steps; ++i) points.push_back(std::lerp(part.low, part.high, static_cast<float>(i) / steps));
    return Tensor::of_floats(points);
  };
  Tensors grid{points_of(operands.front())};
  if (const auto* op = n.as<Binary>()) {
    using B = BinaryFn;
    if (op->fn == B::floor_mod || op->fn == B::trunc_mod || op->fn == B::squared_difference) return std::nullopt;
    const Tensor second = points_of(operands.back());
    grid = {grid[0].reshaped({grid[0].count(), 1}), second.reshaped({1, second.count()})};
  }
  const Floats results = n.op.run(grid)[0].floats();
  if (!std::ranges::all_of(results, [](float x) { return std::isfinite(x); })) return std::nullopt;
  return PartRange{std::ranges::min(results), std::ranges::max(results)};
}

}  // namespace opfit
