#include "verify/layers/first_bad.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "verify/layers/descent.h"

namespace opfit {
namespace {

constexpr size_t kMostFused = 16;
constexpr double kLargestInput = 10;  // above this an input may be a mask, which says nothing of rounding

Layers working_layers(const GraphIndex& model, Value x, const ValueSet& given) {
  ValueSet inside = model.upstream(x, given);
  inside.insert(x);
  Layers layers = model.layers_for({x}, given);
  std::erase_if(layers, [&](const Node* layer) {
    return std::ranges::none_of(layer->outputs, [&](Value output) { return inside.contains(output); });
  });
  return layers;
}

// Where the other file has nothing to hold their inner tensors against, several layers are one suspect.
const Node* main_layer(const Layers& layers) {
  return *std::ranges::min_element(layers, {}, [](const Node* layer) {
    return has_weights_to_apply(*layer) ? 0 : only_rearranges(*layer) || converts_type(*layer) ? 2 : 1;
  });
}

bool makes_integers(const GraphIndex& model, const Node& layer) {
  return converts_type(layer) && is_integer(model.type(layer.output()).dtype);
}

// A compiler takes a float layer with the Dequantize before it and the Quantize after it as one integer kernel, also
// with an activation between them. A cut inside would make it run something else.
bool is_inside_integer_kernel(const GraphIndex& model, Value x) {
  if (x.is_output() || !is_float(model.type(x).dtype)) return false;
  const auto is_only_quantized = [&](Value y) {
    return y.is_used() &&
           std::ranges::all_of(y.users(), [&](const Node* user) { return makes_integers(model, *user); });
  };
  const auto is_activation = [&](const Node* user) { return only_clamps(*user) && is_only_quantized(user->output()); };
  const Node& layer = *x.producer();
  const bool is_dequantized = converts_type(layer) && !model.type(layer.input(0)).quantization.empty();
  return is_dequantized || is_only_quantized(x) || std::ranges::all_of(x.users(), is_activation);
}

}  // namespace

LayerLimits LayerLimits::between(const ModelUnderTest& reference, const ModelUnderTest& tested,
                                 std::optional<double> tolerance, bool is_simulated) {
  const Precision coarser = std::max(reference.precision, tested.precision);
  LayerLimits limits{false, 1e-4, 2e-6};
  if (coarser == Precision::half || reference.imported.half_weights != tested.imported.half_weights) {
    limits = {true, 5e-3, 1e-3};
  }
  if (is_simulated) limits = {true, 2e-2, 5e-3, 1e-2};  // float16, with functions read from tables
  if (coarser == Precision::quantized) limits = {true, 0.05, 1e-3};
  if (coarser == Precision::quantized && reference.precision != tested.precision) limits = {true, 0.15, 0.05};
  limits.wrong = std::max(limits.wrong, tolerance.value_or(0) / 10);
  return limits;
}

LayerSearch::LayerSearch(const ModelOnRuntime& reference, const ModelOnRuntime& tested, Counterparts counterparts,
                         LayerLimits limits)
    : reference_(reference), tested_(tested), counterparts_(std::move(counterparts)), limits_(limits) {
  const bool is_compiled = tested.runtime.definition().compiler != nullptr;
  for (const Node* layer : tested.model.layers()) {
    for (const Value x : layer->outputs) {
      if (!counterparts_.contains(x) || (is_compiled && is_inside_integer_kernel(tested.model, x))) continue;
      points_.push_back(x);
    }
  }
  all_points_.insert(points_.begin(), points_.end());
}

// The reference's values of the tested model's tensors.
Feed LayerSearch::expected(const Values& tensors) const {
  Values wanted;
  for (const Value x : tensors) wanted.push_back(counterparts_.at(x).reference);
  const Feed computed = reference_.compute(wanted);
  Feed results;
  for (size_t i = 0; i < tensors.size(); ++i) {
    results[tensors[i]] = counterparts_.at(tensors[i]).in_tested_layout(computed.at(wanted[i]));
  }
  return results;
}

Feed LayerSearch::as_inputs(const Values& tensors, const Feed& expected) const {
  Feed feed;
  for (const Value x : tensors) {
    const Tensor& tensor = expected.at(x);
    const Encoding own = tested_.model.type(x).encoding();
    const bool is_bare = own.dtype == tensor.dtype() && (own.quantization.empty() || own.quantization.is_per_axis());
    const bool fits = own.dtype == DType::unknown || is_bare || own == tensor.type().encoding();
    feed[x] = fits ? tensor : tensor.converted(own);
  }
  return feed;
}

Gap LayerSearch::gap_at(Value x, const Feed& expected, const Feed& got, const Values& inputs) const {
  double size = inputs.empty() ? 1 : 0;
  for (const Value input : inputs) size = std::max(size, largest_magnitude(expected.at(input)));
  return gap_between(expected.at(x), got.at(x), limits_.by_norm, limits_.cancellation * std::min(size, kLargestInput));
}

Gap LayerSearch::gap_of_cut(Value x) {
  const Gap gap = gap_at(x, expected({x}), tested_.compute({x}), {});
  measured_[x].error = gap.error;
  return gap;
}

// Runs the layers between `given` and `x` on the reference's values. With `split`, the last step is a model apart.
Gap LayerSearch::gap_of_subgraph(Value x, const ValueSet& given, bool split) const {
  const Values inputs = tested_.model.given_inputs({x}, given);
  Values tensors = inputs;
  tensors.push_back(x);
  const Feed want = expected(tensors);
  Feed feed = as_inputs(inputs, want);
  if (split) {
    Values seam = tested_.model.given_inputs({x}, all_points_);
    std::erase_if(seam, [&](Value each) { return feed.contains(each); });
    feed.merge(tested_.compute(seam, feed));
  }
  return gap_at(x, want, tested_.compute({x}, feed), inputs);
}

ValueSet LayerSearch::given_without(const Values& joined) const {
  ValueSet given = all_points_;
  for (const Value x : joined) given.erase(x);
  return given;
}

Fault LayerSearch::fault(Fault::Cause cause, Value x, const ValueSet& given, Gap gap) const {
  Fault found{cause,
              x,
              main_layer(working_layers(tested_.model, x, all_points_)),
              working_layers(tested_.model, x, given),
              {},
              std::move(gap)};
  if (&reference_.model == &tested_.model) return found;
  ValueSet theirs;
  for (const Value input : tested_.model.given_inputs({x}, given)) {
    theirs.merge(reference_.model.upstream(counterparts_.at(input).reference, theirs));
    theirs.insert(counterparts_.at(input).reference);
  }
  found.reference_layers = working_layers(reference_.model, counterparts_.at(x).reference, theirs);
  return found;
}

// `x` is wrong in its cut but right alone. Takes in the layers before it, nearest first, until it is wrong again.
std::optional<Fault> LayerSearch::fused_fault(Value x, double limit) const {
  Values joined;
  while (joined.size() < kMostFused) {
    const Values inputs = tested_.model.given_inputs({x}, given_without(joined));
    if (inputs.empty()) break;
    joined.push_back(
        *std::ranges::max_element(inputs, {}, [&](Value input) { return tested_.model.place(input.producer()); }));
  }
  const auto gap_with = [&](const Values& inner, bool split = false) {
    return if_it_runs([&] { return gap_of_subgraph(x, given_without(inner), split); });
  };
  std::optional<Gap> gap = joined.empty() ? std::nullopt : gap_with(joined);
  if (!gap || gap->error <= limit) return std::nullopt;
  // If it is as wrong in two models as in one, it only magnifies what it is given.
  const std::optional<Gap> apart = gap_with(joined, true);
  if (!apart || apart->error > std::min(limit, gap->error / 10)) return std::nullopt;

  const auto shrink_to = [&](const Values& fewer) {
    const std::optional<Gap> smaller = gap_with(fewer);
    if (!smaller || smaller->error <= limit) return false;
    joined = fewer;
    gap = smaller;
    return true;
  };
  for (int64_t count = 1; count < std::ssize(joined);) {
    if (!shrink_to({joined.begin(), joined.begin() + count})) ++count;
  }
  for (int64_t i = std::ssize(joined) - 1; i-- > 0;) {
    Values fewer = joined;
    fewer.erase(fewer.begin() + i);
    shrink_to(fewer);
  }
  return fault(Fault::Cause::fused, x, given_without(joined), *gap);
}

// The layers of a batch run side by side in one model, each on the reference's values.
void LayerSearch::measure_every_layer(bool also_accumulated) {
  if (std::exchange(has_measured_all_, true)) return;
  const GraphIndex& model = tested_.model;
  for (const Values& batch : batches(model, points_, model.batch_bytes() / 2)) {
    in_parts_that_run(batch, [&](const Values& part) {
      const Values inputs = model.given_inputs(part, all_points_);
      Values tensors = inputs;
      tensors.insert(tensors.end(), part.begin(), part.end());
      const Feed want = expected(tensors);
      const auto in_whole_model = [&] { return tested_.compute(part); };
      if (const std::optional<Feed> whole = also_accumulated ? if_it_runs(in_whole_model) : std::nullopt) {
        for (const Value x : part) {
          if (!measured_[x].error) measured_[x].error = gap_at(x, want, *whole, {}).error;
        }
      }
      const Feed alone = tested_.compute(part, as_inputs(inputs, want));
      for (const Value x : part)
        measured_[x].alone = gap_at(x, want, alone, model.given_inputs({x}, all_points_)).error;
    });
  }
}

// For a fault that hides in the rounding of the layers before it, or that only later layers make large.
std::optional<Fault> LayerSearch::fault_among_all(Value output, double output_error, double limit) {
  measure_every_layer();
  const ValueSet before = tested_.model.upstream(output);
  Values suspects = points_;
  std::erase_if(suspects, [&](Value x) { return x != output && !before.contains(x); });
  const auto alone = [&](Value x) { return measured_[x].alone.value_or(0); };
  for (const Value x : suspects) {
    if (alone(x) <= limit) continue;
    const std::optional<Gap> gap = if_it_runs([&] { return gap_of_subgraph(x, all_points_); });
    if (gap && gap->error > limit) return fault(Fault::Cause::alone, x, all_points_, *gap);
  }

  // A small error is the fault only if the output comes right with the reference's values in its place.
  const Value worst = *std::ranges::max_element(suspects, {}, alone);
  if (alone(worst) <= limits_.harmless || worst == output) return std::nullopt;
  const std::optional<Gap> mended = if_it_runs([&] { return gap_of_subgraph(output, {worst}); });
  const bool stands_out =
      std::ranges::none_of(suspects, [&](Value x) { return x != worst && 5 * alone(x) > alone(worst); });
  if (!stands_out || !mended || mended->error > output_error / 4) return std::nullopt;
  return fault(Fault::Cause::alone, worst, all_points_, {alone(worst)});
}

std::optional<Fault> LayerSearch::first_wrong() {
  Values outputs = points_;
  std::erase_if(outputs, [](Value x) { return !x.is_output(); });
  if (outputs.empty()) return std::nullopt;
  {
    const Feed want = expected(outputs);
    const Feed got = tested_.compute(outputs);
    for (const Value x : outputs) measured_[x].error = gap_between(want.at(x), got.at(x), limits_.by_norm, 1e-5).error;
  }
  const Value output = *std::ranges::max_element(outputs, {}, [&](Value x) { return *measured_[x].error; });
  const double output_error = *measured_[output].error;
  differs_in_one_call_ = output_error > limits_.harmless;
  if (!differs_in_one_call_) return std::nullopt;

  // A layer that is merely a little inexact should not take the blame for a gross fault after it.
  const double limit =
      limits_.by_norm ? limits_.wrong : std::clamp(output_error / 100, limits_.wrong, 10 * limits_.wrong);
  const Value suspect = earliest_bad(tested_.model, output, points_,
                                     [&](Value x) { return if_it_runs([&] { return gap_of_cut(x).error > limit; }); });
  if (const std::optional<Gap> gap = if_it_runs([&] { return gap_of_subgraph(suspect, all_points_); })) {
    measured_[suspect].alone = gap->error;
    if (gap->error > limit) return fault(Fault::Cause::alone, suspect, all_points_, *gap);
  }
  if (std::optional<Fault> fused = fused_fault(suspect, limit)) return fused;
  return fault_among_all(output, output_error, limits_.wrong);
}

std::optional<Fault> LayerSearch::first_failing() {
  bool has_run = false;
  const auto fails = [&](Value x) {
    const bool runs = if_it_runs([&] { return tested_.compute({x}); }).has_value();
    has_run = has_run || runs;
    return !runs;
  };
  const auto output = std::ranges::find_if(points_, [&](Value x) { return x.is_output() && fails(x); });
  if (output == points_.end()) return std::nullopt;
  const Value suspect = earliest_bad(tested_.model, *output, points_, fails);

  const auto run_alone = [&](Value x, const Feed& feed) -> std::optional<std::string> {
    try {
      tested_.compute({x}, feed);
      return std::nullopt;
    } catch (const Refusal& failure) {
      return failure.what();
    }
  };
  const auto feed_of = [&](Value x) {
    const Values inputs = tested_.model.given_inputs({x}, all_points_);
    return as_inputs(inputs, expected(inputs));
  };
  // A runtime that runs nothing at all is at fault itself.
  if (!has_run && (suspect == *output || run_alone(*output, feed_of(*output)))) return std::nullopt;
  const std::optional<std::string> failure = run_alone(suspect, feed_of(suspect));
  if (!failure) return std::nullopt;
  return fault(Fault::Cause::fails, suspect, all_points_, {std::numeric_limits<double>::infinity(), *failure});
}

}  // namespace opfit
