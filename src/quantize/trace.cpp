#include "quantize/trace.h"

#include <algorithm>

#include "passes/match.h"
#include "quantize/calibrate.h"
#include "quantize/plan.h"

namespace opfit {
namespace {

// The axis of a node's result that its first input's `axis` becomes, if the node works along other axes only.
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

bool fills_in(const Node& n) { return n.as<Select>() || n.as<ScatterND>() || n.as<ScatterElements>(); }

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
      if (is_integer(y.dtype())) indices_.insert(y);
    }
  }

  const Mixture* mixture_of(Value x) const {
    const auto found = found_.find(x);
    return found == found_.end() ? nullptr : &found->second;
  }

  const Mixture* uneven(Value x) const { return mixture_of(x) && mixture_of(x)->is_uneven ? mixture_of(x) : nullptr; }

  // Probabilities count as [0, 1] however small they were in calibration. They get that fixed range anyway, so they
  // lose nothing by sharing a scale with each other.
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
    if (carrier == n.inputs.end()) return near_outputs_.contains(n.output()) ? formed_by(n) : std::nullopt;
    if (is_elementwise_arithmetic(n)) return computed(n, *carrier);

    const Mixture& given = *uneven(*carrier);
    const std::optional<int> axis =
        given.axis >= 0 && *carrier == n.input(0) ? untouched_axis(n, given.axis) : std::nullopt;
    if (axis) return Mixture{given.parts, *axis, given.owners};
    const bool keeps_elements = passes_values(n) || fills_in(n) || n.as<TopK>() || !n.bodies.empty();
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

  // A Concat of mixtures that have the same parts along another axis, as from the levels of a feature pyramid.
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

  // Mixtures that no Concat makes: models also assemble a tensor with a mask, a scatter, or a sum of padded parts.
  std::optional<Mixture> formed_by(const Node& n) const {
    if (std::ranges::count_if(n.inputs, is_activation) == 1)
      return n.as<Binary>() ? spread_by_constant(n) : std::nullopt;
    if (binary_node(n.output(), BinaryFn::add)) return uneven_channels(n.output(), seen_, width_);
    if (!fills_in(n)) return std::nullopt;
    Mixture mixture;
    for (const Value x : n.inputs) {
      if (is_activation(x)) mixture.parts.push_back(bounds_of(x));
    }
    return mixture;
  }

  // A mixture that a constant operand makes, as in sigmoid(x) * [640, 640, 640, 640, 1].
  std::optional<Mixture> spread_by_constant(const Node& n) const {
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

  // The observed range of each index of an axis. Empty except for the last axis, the only one that calibration records.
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

Mixtures trace_mixtures(const Graph& graph, const Observations& seen, Width width) {
  return Tracer(graph, seen, width).take();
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
    if (n.op.traits().category == OpCategory::movement || n.as<TopK>() || fills_in(n) ||
        (is_elementwise_arithmetic(n) && has_one_source))
      pending.insert(pending.end(), n.inputs.begin(), n.inputs.end());
  }
  return found;
}

}  // namespace opfit
