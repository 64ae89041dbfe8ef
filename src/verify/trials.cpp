#include "verify/trials.h"

#include <algorithm>

#include "verify/process.h"
#include "verify/seeds.h"
#include "verify/sizes.h"

namespace opfit {
namespace {

// Going there and back gives both sides the same values, even where the changed model's inputs are coarser.
Trial run_trial(std::string name, Tensors changed_inputs, Runner& runner, const Bridge& bridge) {
  Trial trial{std::move(name), bridge.to_reference_inputs(changed_inputs), std::move(changed_inputs)};
  trial.expected = runner.run(trial.reference_inputs);
  require(trial.expected.size() == bridge.outputs.size(), "the runtime gives {} outputs, but the file has {}",
          trial.expected.size(), bridge.outputs.size());
  return trial;
}

class Seeder {
 public:
  Seeder(const Subject& reference, Runner& runner, const Bridge& bridge)
      : graph_(reference.raised.graph), runner_(runner), bridge_(bridge) {}

  Trial at(const Bindings& sizes, int seed) {
    const Tensors inputs = seeded_inputs(graph_, bridge_.inputs.size(), sizes, seed);
    Strings shapes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!graph_.inputs()[i].value.type().is_static()) shapes.push_back(to_string(inputs[i].shape()));
    }
    return run_trial(shapes.empty() ? "seeded" : "seeded at " + join(shapes, " "), bridge_.to_changed_inputs(inputs),
                     runner_, bridge_);
  }

  // The first choice on which the reference runs. It throws what the first one did, if none does.
  std::pair<Trial, Bindings> at_first_of(const std::vector<Bindings>& choices, int seed) {
    constexpr int kMostCrashes = 2;
    std::string reason;
    int crashes = 0;
    for (const Bindings& sizes : choices) {
      try {
        return {at(sizes, seed), sizes};
      } catch (const Refusal& refusal) {
        if (choices.size() == 1) throw;
        if (reason.empty()) reason = refusal.what();
        if (dynamic_cast<const ChildFailure*>(&refusal) && ++crashes == kMostCrashes) break;
      }
    }
    decline("found no input sizes at which the model runs; give them with --shape, or give --data{}",
            reason.empty() ? "" : fmt::format(" ({})", reason));
  }

 private:
  const Graph& graph_;
  Runner& runner_;
  const Bridge& bridge_;
};

bool is_undefined(const Trial& trial) { return std::any_of(trial.expected.begin(), trial.expected.end(), has_nan); }

}  // namespace

Trial seeded_trial(const Subject& reference, Runner& runner, const Bridge& bridge) {
  return Seeder(reference, runner, bridge).at_first_of(size_choices(reference.raised.graph, false), 0).first;
}

// Odd seeds have negative values. Where those make NaN, which runtimes treat differently, an even seed stands in;
// state would keep the NaN, so there all seeds are even.
Trials seeded_trials(const Subject& reference, Runner& runner, const Bridge& bridge, bool has_state) {
  Seeder seeder(reference, runner, bridge);
  const auto [first, sizes] = seeder.at_first_of(size_choices(reference.raised.graph, false), 0);
  Trials trials = {first};
  for (int call = 1; has_state && call < kCallsWithState; ++call) trials.push_back(seeder.at(sizes, 2 * call));
  if (sizes.empty()) {
    if (!has_state) trials.push_back(seeder.at(sizes, 1));
    if (!has_state && is_undefined(trials.back())) trials.back() = seeder.at(sizes, 2);
    return trials;
  }

  std::vector<Bindings> others = size_choices(reference.raised.graph, true);
  std::erase(others, sizes);
  try {
    if (has_state) runner.reset();
    auto [trial, other_sizes] = seeder.at_first_of(others, has_state ? 2 * kCallsWithState : 1);
    if (is_undefined(trial) && !has_state) trial = seeder.at(other_sizes, 2);
    trial.resets = has_state;
    trials.push_back(trial);
  } catch (const Refusal&) {  // dynamic in name only
  }
  return trials;
}

std::optional<Trial> negated_trial(const Trial& trial, Runner& runner, const Bridge& bridge) {
  Tensors inputs = trial.inputs;
  for (Tensor& input : inputs) {
    if (!is_float(input.kind())) continue;
    std::vector<float> values = input.floats();
    for (float& value : values) value = -value;
    input = Tensor::of(input.shape(), values).cast(input.kind());
  }
  if (inputs == trial.inputs) return std::nullopt;
  try {
    Trial negated = run_trial(trial.name, std::move(inputs), runner, bridge);
    if (!is_undefined(negated)) return negated;
  } catch (const Refusal&) {  // an input may have to be positive
  }
  return std::nullopt;
}

Trials trials_on(const Samples& samples, size_t count, bool for_reference, Runner& runner, const Bridge& bridge) {
  Trials trials;
  for (size_t i = 0; i < count; ++i) {
    const size_t index = i % samples.size();
    const Tensors inputs = samples.at(index);
    trials.push_back(
        run_trial(samples.name(index), for_reference ? bridge.to_changed_inputs(inputs) : inputs, runner, bridge));
  }
  return trials;
}

}  // namespace opfit
