#include "verify/trials.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "passes/edit/real_port.h"
#include "verify/process.h"
#include "verify/seeding/liveliness.h"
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

bool is_undefined(const Trial& trial) { return std::any_of(trial.expected.begin(), trial.expected.end(), has_nan); }

// How much more verification may do. The forecasts decide, so that a model gets the same trials on every machine. The
// clock only guards against what they cannot see, such as loops.
class Budget {
 public:
  // The reference kernels for integers are about ten times slower than those for floats.
  explicit Budget(Precision precision) : work_(precision == Precision::quantized ? 1e10 : 1e11) {}

  bool has_room_for(const Forecast& call) const {
    return kept_bytes_ + call.port_bytes <= kMostBytes && Clock::now() - start_ < kMostTime;
  }
  bool affords(const Forecast& call, double share = 1) const {
    return has_room_for(call) && spent_ + call.work <= share * work_;
  }
  void spend(const Forecast& call) { spent_ += call.work; }
  void keep(const Trial& trial) {
    for (const Tensors* tensors : {&trial.inputs, &trial.expected}) {
      for (const Tensor& tensor : *tensors) kept_bytes_ += static_cast<double>(tensor.byte_count());
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr double kMostBytes = 1 << 29;
  static constexpr std::chrono::seconds kMostTime{90};

  double work_;
  double spent_ = 0;
  double kept_bytes_ = 0;
  Clock::time_point start_ = Clock::now();
};

class Seeder {
 public:
  Seeder(const Subject& reference, Runner& runner, const Bridge& bridge, bool has_state)
      : reference_(reference),
        graph_(reference.raised.graph),
        runner_(runner),
        bridge_(bridge),
        has_state_(has_state),
        chooser_(graph_),
        budget_(reference.precision) {}

  Trials trials;

  // At the first usual sizes on which the reference runs.
  void add_first() {
    chooser_.offer_usual([&](const SizeChoice& choice) {
      usual_ = choice;
      std::optional<Trial> trial = attempt(choice, 0, style_, false);
      const SeedStyle cautious{.is_cautious = true};
      if ((!trial || is_undefined(*trial)) && may_go_on(choice) && inputs_for(choice, 0, cautious) != last_inputs_) {
        std::optional<Trial> other = attempt(choice, 0, cautious, false);
        if (other && (!trial || !is_undefined(*other))) std::tie(trial, style_) = std::pair(std::move(other), cautious);
      }
      if (trial) keep(*std::move(trial));
      return !trials.empty() || !may_go_on(choice);
    });
    if (!trials.empty()) return;
    if (usual_.sizes.empty() && first_failure_) std::rethrow_exception(first_failure_);
    decline("found no input sizes at which the model runs; give them with --shape, or give --data{}",
            first_reason_.empty() ? "" : fmt::format(" ({})", first_reason_));
  }

  // State would keep a NaN, so its calls have no negative values.
  void add_at_same_sizes() {
    for (int call = 1; has_state_ && call < kCallsWithState; ++call) keep(run(usual_, 2 * call, style_));
    if (!has_state_ && budget_.has_room_for(usual_.forecast)) add(usual_, true);
  }

  // Looks for a loudness at which dull outputs move, and keeps to the best one afterwards.
  void add_livelier() {
    constexpr double kShareOfBudget = 0.4;
    constexpr double kGain = 2;
    const auto is_real = [](Value x) { return x.is_float() || !encoding_of_input(x).quantization.empty(); };
    if (trials.size() < 2 || std::ranges::none_of(graph_.input_values(), is_real)) return;
    Liveliness liveliness(reference_, trials[0].expected);
    for (const Trial& trial : trials) liveliness.note(trial.expected);
    SeedStyle style = style_;
    for (const Loudness loudness :
         {Loudness::standardized, Loudness::bytes, Loudness::centred_bytes, Loudness::faint}) {
      if (liveliness.is_enough() || !may_go_on(usual_) || !budget_.affords(usual_.forecast, kShareOfBudget)) break;
      const bool has_floats = std::ranges::any_of(graph_.input_values(), &Value::is_float);
      style.loudness = has_floats || loudness == Loudness::faint ? loudness : Loudness::usual;  // else other scenes
      std::optional<Trial> trial = attempt(usual_, next_seed(false), style, true);
      if (!trial || !liveliness.gains(trial->expected, kGain)) continue;
      liveliness.note(trial->expected);
      keep(*std::move(trial));
      style_ = style;
    }
    if (style_.loudness != Loudness::usual && budget_.affords(usual_.forecast)) add(usual_, true);
  }

  // A dynamic model gets one other size even if that is costly, and none if it is dynamic in name only.
  void add_other_sizes() {
    constexpr int kMostFailures = 5;
    std::vector<Bindings> tried = {usual_.sizes};
    const size_t before = trials.size();
    for (const SizeAim aim : {SizeAim::unequal, SizeAim::odd, SizeAim::smallest, SizeAim::empty_cache,
                              SizeAim::resize_ties, SizeAim::resize_lengths}) {
      int failures = 0;
      chooser_.offer(aim, usual_, [&](const SizeChoice& choice) {
        if (std::ranges::find(tried, choice.sizes) != tried.end()) return aim == SizeAim::smallest;
        if (!may_go_on(choice) || (trials.size() > before && !budget_.affords(choice.forecast))) return false;
        tried.push_back(choice.sizes);
        return add(choice, aim == SizeAim::unequal || aim == SizeAim::empty_cache) || ++failures == kMostFailures;
      });
    }
  }

  // Rounding hides small faults, so a quantized model needs more chances to show one.
  void add_for_quantized() {
    constexpr size_t kEnough = 4;
    while (reference_.precision == Precision::quantized && trials.size() < kEnough && may_go_on(usual_) &&
           budget_.affords(usual_.forecast) && add(usual_, trials.size() % 2 == 1)) {
    }
  }

 private:
  bool may_go_on(const SizeChoice& choice) const {
    constexpr int kMostCrashes = 2;
    return crashes_ < kMostCrashes && budget_.has_room_for(choice.forecast);
  }

  // Bold seeds are the odd ones.
  int next_seed(bool is_bold) { return is_bold ? 2 * bold_seeds_++ + 1 : 2 * (kCallsWithState + other_seeds_++); }

  Tensors inputs_for(const SizeChoice& choice, int seed, const SeedStyle& style) const {
    return seeded_inputs(graph_, bridge_.inputs.size(), choice.sizes, seed, style);
  }

  std::string name_for(const Tensors& inputs, const SeedStyle& style) const {
    Strings shapes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::string shape = to_string(inputs[i].shape());
      if (!graph_.inputs()[i].value.type().is_static() && std::ranges::count(shapes, shape) == 0)
        shapes.push_back(shape);
    }
    std::string name = "seeded";
    if (style.loudness != Loudness::usual) name += " " + to_string(style.loudness);
    return shapes.empty() ? name : name + " at " + join(shapes, " ");
  }

  Trial run(const SizeChoice& choice, int seed, const SeedStyle& style) {
    last_inputs_ = inputs_for(choice, seed, style);
    budget_.spend(choice.forecast);
    return run_trial(name_for(last_inputs_, style), bridge_.to_changed_inputs(last_inputs_), runner_, bridge_);
  }

  // From the initial state. Nothing if the reference fails or, with `must_be_defined`, newly gives NaN, which runtimes
  // treat differently.
  std::optional<Trial> attempt(const SizeChoice& choice, int seed, const SeedStyle& style, bool must_be_defined) try {
    if (has_state_ && std::exchange(has_run_, true)) runner_.reset();
    Trial trial = run(choice, seed, style);
    trial.resets = has_state_ && !trials.empty();
    if (must_be_defined && is_undefined(trial) && !is_undefined(trials[0])) return std::nullopt;
    return trial;
  } catch (const Refusal& refusal) {
    if (!first_failure_) std::tie(first_failure_, first_reason_) = std::pair(std::current_exception(), refusal.what());
    if (dynamic_cast<const ChildFailure*>(&refusal)) ++crashes_;
    return std::nullopt;
  }

  // Where a bold seed does not work, another stands in.
  bool add(const SizeChoice& choice, bool is_bold) {
    std::optional<Trial> trial = attempt(choice, next_seed(is_bold), style_, true);
    if (!trial && is_bold && may_go_on(choice)) trial = attempt(choice, next_seed(false), style_, true);
    if (!trial) return false;
    keep(*std::move(trial));
    return true;
  }

  void keep(Trial trial) {
    budget_.keep(trial);
    trials.push_back(std::move(trial));
  }

  const Subject& reference_;
  const Graph& graph_;
  Runner& runner_;
  const Bridge& bridge_;
  const bool has_state_;
  const SizeChooser chooser_;
  Budget budget_;
  SizeChoice usual_;
  SeedStyle style_;
  Tensors last_inputs_;
  int bold_seeds_ = 0;
  int other_seeds_ = 0;
  int crashes_ = 0;
  bool has_run_ = false;
  std::exception_ptr first_failure_;
  std::string first_reason_;
};

}  // namespace

Trial seeded_trial(const Subject& reference, Runner& runner, const Bridge& bridge) {
  Seeder seeder(reference, runner, bridge, false);
  seeder.add_first();
  return seeder.trials[0];
}

Trials seeded_trials(const Subject& reference, Runner& runner, const Bridge& bridge, bool has_state, bool can_resize) {
  Seeder seeder(reference, runner, bridge, has_state);
  seeder.add_first();
  seeder.add_at_same_sizes();
  seeder.add_livelier();
  if (can_resize) seeder.add_other_sizes();
  seeder.add_for_quantized();
  return std::move(seeder.trials);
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
