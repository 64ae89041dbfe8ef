#include "verify/reference_calls.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "passes/edit/real_port.h"
#include "support/platform/process.h"
#include "verify/seeding/output_movement.h"
#include "verify/seeding/seeds.h"
#include "verify/seeding/sizes.h"

namespace opfit {
namespace {

// Mapping the inputs to the reference and back gives both models the same values, even where one's are coarser.
ReferenceCall run_reference(std::string name, Tensors changed_inputs, InferenceSession& session, const IoMap& io_map) {
  ReferenceCall recorded_call{std::move(name), io_map.to_reference_inputs(changed_inputs), std::move(changed_inputs)};
  recorded_call.expected = session.run(recorded_call.reference_inputs);
  require(recorded_call.expected.size() == io_map.outputs.size(), "the runtime gives {} outputs, but the file has {}",
          recorded_call.expected.size(), io_map.outputs.size());
  return recorded_call;
}

bool is_undefined(const ReferenceCall& recorded_call) {
  return std::any_of(recorded_call.expected.begin(), recorded_call.expected.end(), has_nan);
}

// How much more verification may do. The forecasts decide, so that a model gets the same calls on every machine. The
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
  void keep(const ReferenceCall& recorded_call) {
    for (const Tensors* tensors : {&recorded_call.inputs, &recorded_call.expected}) {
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
  Seeder(const ModelUnderTest& reference, InferenceSession& session, const IoMap& io_map, bool has_state)
      : reference_(reference),
        graph_(reference.imported.graph),
        session_(session),
        io_map_(io_map),
        has_state_(has_state),
        chooser_(graph_),
        budget_(reference.precision) {}

  ReferenceCalls recorded_calls;

  // At the first usual sizes on which the reference runs.
  void add_first() {
    chooser_.offer_usual([&](const SizeChoice& choice) {
      usual_ = choice;
      std::optional<ReferenceCall> recorded_call = attempt(choice, 0, style_, false);
      const SeedStyle cautious{.is_cautious = true};
      if ((!recorded_call || is_undefined(*recorded_call)) && may_go_on(choice) &&
          inputs_for(choice, 0, cautious) != last_inputs_) {
        std::optional<ReferenceCall> other = attempt(choice, 0, cautious, false);
        if (other && (!recorded_call || !is_undefined(*other)))
          std::tie(recorded_call, style_) = std::pair(std::move(other), cautious);
      }
      if (recorded_call) keep(*std::move(recorded_call));
      return !recorded_calls.empty() || !may_go_on(choice);
    });
    if (!recorded_calls.empty()) return;
    if (usual_.sizes.empty() && first_failure_) std::rethrow_exception(first_failure_);
    decline("found no input sizes at which the model runs; give them with --shape, or give --data{}",
            first_reason_.empty() ? "" : fmt::format(" ({})", first_reason_));
  }

  // State would keep a NaN, so its calls have no negative values.
  void add_at_same_sizes() {
    for (int call = 1; has_state_ && call < kCallsWithState; ++call) keep(run(usual_, 2 * call, style_));
    if (!has_state_ && budget_.has_room_for(usual_.forecast)) add(usual_, true);
  }

  // Looks for a amplitude at which unchanging outputs move, and keeps to the best one afterwards.
  void add_calls_that_move_outputs() {
    constexpr double kShareOfBudget = 0.4;
    constexpr double kGain = 2;
    const auto is_real = [](Value x) { return x.is_float() || !encoding_of_input(x).quantization.empty(); };
    if (recorded_calls.size() < 2 || std::ranges::none_of(graph_.input_values(), is_real)) return;
    OutputMovement movement(reference_, recorded_calls[0].expected);
    for (const ReferenceCall& recorded_call : recorded_calls) movement.note(recorded_call.expected);
    SeedStyle style = style_;
    for (const Amplitude amplitude :
         {Amplitude::standardized, Amplitude::bytes, Amplitude::centred_bytes, Amplitude::faint}) {
      if (movement.is_enough() || !may_go_on(usual_) || !budget_.affords(usual_.forecast, kShareOfBudget)) break;
      const bool has_floats = std::ranges::any_of(graph_.input_values(), &Value::is_float);
      style.amplitude =
          has_floats || amplitude == Amplitude::faint ? amplitude : Amplitude::usual;  // else other scenes
      std::optional<ReferenceCall> recorded_call = attempt(usual_, next_seed(false), style, true);
      if (!recorded_call || !movement.gains(recorded_call->expected, kGain)) continue;
      movement.note(recorded_call->expected);
      keep(*std::move(recorded_call));
      style_ = style;
    }
    if (style_.amplitude != Amplitude::usual && budget_.affords(usual_.forecast)) add(usual_, true);
  }

  // A dynamic model gets one other size even if that is costly, and none if it is dynamic in name only.
  void add_other_sizes() {
    constexpr int kMostFailures = 5;
    std::vector<Bindings> tried = {usual_.sizes};
    const size_t before = recorded_calls.size();
    for (const SizeAim aim : {SizeAim::unequal, SizeAim::odd, SizeAim::smallest, SizeAim::empty_cache,
                              SizeAim::resize_ties, SizeAim::resize_lengths}) {
      int failures = 0;
      chooser_.offer(aim, usual_, [&](const SizeChoice& choice) {
        if (std::ranges::find(tried, choice.sizes) != tried.end()) return aim == SizeAim::smallest;
        if (!may_go_on(choice) || (recorded_calls.size() > before && !budget_.affords(choice.forecast))) return false;
        tried.push_back(choice.sizes);
        return add(choice, aim == SizeAim::unequal || aim == SizeAim::empty_cache) || ++failures == kMostFailures;
      });
    }
  }

  // Rounding hides small faults, so a quantized model needs more chances to show one.
  void add_for_quantized() {
    constexpr size_t kEnough = 4;
    while (reference_.precision == Precision::quantized && recorded_calls.size() < kEnough && may_go_on(usual_) &&
           budget_.affords(usual_.forecast) && add(usual_, recorded_calls.size() % 2 == 1)) {
    }
  }

 private:
  bool may_go_on(const SizeChoice& choice) const {
    constexpr int kMostCrashes = 2;
    return crashes_ < kMostCrashes && budget_.has_room_for(choice.forecast);
  }

  // Bold seeds, which give the harder inputs, are the odd ones.
  int next_seed(bool is_bold) { return is_bold ? 2 * bold_seeds_++ + 1 : 2 * (kCallsWithState + other_seeds_++); }

  Tensors inputs_for(const SizeChoice& choice, int seed, const SeedStyle& style) const {
    return seeded_inputs(graph_, io_map_.inputs.size(), choice.sizes, seed, style);
  }

  std::string name_for(const Tensors& inputs, const SeedStyle& style) const {
    Strings shapes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::string shape = to_string(inputs[i].shape());
      if (!graph_.inputs()[i].value.type().is_static() && std::ranges::count(shapes, shape) == 0)
        shapes.push_back(shape);
    }
    std::string name = "seeded";
    if (style.amplitude != Amplitude::usual) name += " " + to_string(style.amplitude);
    return shapes.empty() ? name : name + " at " + join(shapes, " ");
  }

  ReferenceCall run(const SizeChoice& choice, int seed, const SeedStyle& style) {
    last_inputs_ = inputs_for(choice, seed, style);
    budget_.spend(choice.forecast);
    return run_reference(name_for(last_inputs_, style), io_map_.to_changed_inputs(last_inputs_), session_, io_map_);
  }

  // From the initial state. Nothing if the reference fails or, with `must_be_defined`, newly gives NaN, which runtimes
  // treat differently.
  std::optional<ReferenceCall> attempt(const SizeChoice& choice, int seed, const SeedStyle& style,
                                       bool must_be_defined) try {
    if (has_state_ && std::exchange(has_run_, true)) session_.reset();
    ReferenceCall recorded_call = run(choice, seed, style);
    recorded_call.resets = has_state_ && !recorded_calls.empty();
    if (must_be_defined && is_undefined(recorded_call) && !is_undefined(recorded_calls[0])) return std::nullopt;
    return recorded_call;
  } catch (const Refusal& refusal) {
    if (!first_failure_) std::tie(first_failure_, first_reason_) = std::pair(std::current_exception(), refusal.what());
    if (dynamic_cast<const ChildFailure*>(&refusal)) ++crashes_;
    return std::nullopt;
  }

  // Where a bold seed does not work, another stands in.
  bool add(const SizeChoice& choice, bool is_bold) {
    std::optional<ReferenceCall> recorded_call = attempt(choice, next_seed(is_bold), style_, true);
    if (!recorded_call && is_bold && may_go_on(choice)) recorded_call = attempt(choice, next_seed(false), style_, true);
    if (!recorded_call) return false;
    keep(*std::move(recorded_call));
    return true;
  }

  void keep(ReferenceCall recorded_call) {
    budget_.keep(recorded_call);
    recorded_calls.push_back(std::move(recorded_call));
  }

  const ModelUnderTest& reference_;
  const Graph& graph_;
  InferenceSession& session_;
  const IoMap& io_map_;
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

ReferenceCall seeded_call(const ModelUnderTest& reference, InferenceSession& session, const IoMap& io_map) {
  Seeder seeder(reference, session, io_map, false);
  seeder.add_first();
  return seeder.recorded_calls[0];
}

ReferenceCalls seeded_calls(const ModelUnderTest& reference, InferenceSession& session, const IoMap& io_map,
                            bool has_state, bool can_resize) {
  Seeder seeder(reference, session, io_map, has_state);
  seeder.add_first();
  seeder.add_at_same_sizes();
  seeder.add_calls_that_move_outputs();
  if (can_resize) seeder.add_other_sizes();
  seeder.add_for_quantized();
  return std::move(seeder.recorded_calls);
}

std::optional<ReferenceCall> negated_call(const ReferenceCall& recorded_call, InferenceSession& session,
                                          const IoMap& io_map) {
  Tensors inputs = recorded_call.inputs;
  for (Tensor& input : inputs) {
    if (!is_float(input.dtype())) continue;
    std::vector<float> values = input.floats();
    for (float& value : values) value = -value;
    input = Tensor::of(input.shape(), values).cast(input.dtype());
  }
  if (inputs == recorded_call.inputs) return std::nullopt;
  try {
    ReferenceCall negated = run_reference(recorded_call.name, std::move(inputs), session, io_map);
    if (!is_undefined(negated)) return negated;
  } catch (const Refusal&) {  // an input may have to be positive
  }
  return std::nullopt;
}

ReferenceCalls calls_on(const Samples& samples, size_t count, bool for_reference, InferenceSession& session,
                        const IoMap& io_map) {
  ReferenceCalls recorded_calls;
  for (size_t i = 0; i < count; ++i) {
    const size_t index = i % samples.size();
    const Tensors inputs = samples.at(index);
    recorded_calls.push_back(
        run_reference(samples.name(index), for_reference ? io_map.to_changed_inputs(inputs) : inputs, session, io_map));
  }
  return recorded_calls;
}

}  // namespace opfit
