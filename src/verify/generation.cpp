#include "verify/generation.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "graph/model.h"
#include "runtime/builtin.h"
#include "support/words.h"
#include "verify/comparer.h"

namespace opfit {
namespace {

constexpr const char* kEngine = "the built-in engine";
constexpr const char* kSample = "generation";  // for OutputDifference::sample
constexpr int64_t kGreedyTokens = 20;
constexpr int64_t kPromptTokens = 8;

// Limits of the mean KL, in nats. docs/verification.md has the measurements behind them.
constexpr double kFloatLimit = 1e-4;
constexpr double kSameWeightsLimit = 1e-3;  // of two graphs on the built-in engine
constexpr double kHalfLimit = 0.01;
constexpr double kRoundingLimit = 0.05;  // runtimes round a quantized model's activations, each in its own way
constexpr double kEightBitLimit = 0.15;
constexpr double kFourBitLimit = 0.8;
// No fault moves a vague prediction far, so the limits shrink for a model whose confidence is below this.
constexpr double kFullConfidence = 4;
constexpr double kNegligible = 1e-10;

size_t calls_in(const Script& script) {
  size_t count = 0;
  for (const Reading& reading : script) count += reading.steps.size();
  return count;
}

}  // namespace

std::unique_ptr<GenerationComparer> GenerationComparer::between(const ModelUnderTest& reference,
                                                                const ModelUnderTest& tested,
                                                                const VerifyOptions& options,
                                                                const std::vector<Path>& models) {
  if (!options.on.empty() && Runtime::parse(options.on, false).definition().compiler) return nullptr;  // far too slow
  std::optional<DecoderUnderTest> theirs = DecoderUnderTest::of(reference);
  std::optional<DecoderUnderTest> ours = theirs && !draws_noise(reference) ? theirs->counterpart(tested) : std::nullopt;
  if (!ours || ours->interface().ports().vocabulary != theirs->interface().ports().vocabulary) return nullptr;
  if (ours->interface().context_inputs().size() != theirs->interface().context_inputs().size()) return nullptr;
  auto comparer = std::make_unique<GenerationComparer>(*std::move(theirs), *std::move(ours), options,
                                                       TextData{options.data, models});
  return comparer->longest_text() < 3 ? nullptr : std::move(comparer);
}

GenerationComparer::GenerationComparer(DecoderUnderTest reference, DecoderUnderTest tested,
                                       const VerifyOptions& options, TextData text)
    : reference_(std::move(reference)), tested_(std::move(tested)), options_(options), text_(std::move(text)) {
  recorded_.reference.model = reference_.model().path.string();
  recorded_.tested.model = tested_.model().path.string();
}

bool GenerationComparer::has_same_ports() const {
  const auto form = [](const TextInterface& model) {
    return std::tuple(model.inputs().size(), model.holds_state(),
                      std::ranges::count(model.ports().caches, true, &Cache::grows));
  };
  return form(reference_.interface()) == form(tested_.interface());
}

// Made-up masks do not fit the caches that a runtime holds. And on made-up caches, a decoder with integer weights
// magnifies a runtime's rounding of their inputs beyond any limit.
bool GenerationComparer::suits_single_calls() const {
  const bool has_integer_weights_only = reference_.weight_bits() <= 8 && !reference_.rounds_activations();
  return has_same_ports() && !reference_.interface().holds_state() &&
         !(has_integer_weights_only && reference_.interface().has_caches());
}

bool GenerationComparer::is_coarser() const { return tested_.weight_bits() < reference_.weight_bits(); }

int64_t GenerationComparer::longest_text() const {
  return std::min(reference_.interface().longest_text(), tested_.interface().longest_text());
}

bool GenerationComparer::record_on(const Runtime& runtime, bool for_loss) {
  RuntimeProcess process = make_runtime_process({.timeout = options_.host.timeout});
  Decoder decoder = reference_.load(process, runtime, 0, options_.progress, for_loss ? 150 : 50);
  const std::vector<Passage> passages = choose_passages(decoder, for_loss);
  if (passages.empty()) return false;

  Passage prompt = passages[0];
  prompt.tokens.resize(std::min<int64_t>({std::ssize(prompt.tokens), kPromptTokens, longest_text() / 2}));
  const int64_t count = std::min(kGreedyTokens, longest_text() - std::ssize(prompt.tokens) + 1);
  expected_ = {};
  script_ = {
      greedy_reading(decoder, prompt, count, has_real_context_ ? text_.generation_config().ends : Ints(), expected_)};
  for (const Passage& passage : passages) script_.push_back(in_two_steps(passage, reference_.interface()));
  predict(decoder, script_, expected_);
  require(std::isfinite(divergence(expected_, expected_).kl), "the reference's logits are NaN");
  recorded_.reference.runtime = decoder.runtime();
  recorded_.import_checked = !reference_.model().read_only || !runtime.is_builtin();
  recorded_.samples = static_cast<int64_t>(calls_in(script_));
  recorded_.inputs = {origin_ + ", from an empty cache"};
  return true;
}

bool GenerationComparer::record(bool for_loss) {
  if (!options_.against.empty()) return record_on(Runtime::parse(options_.against, true), for_loss);
  try {
    return record_on(Runtime::default_for(reference_.model().format(), true), for_loss);
  } catch (const Refusal& cause) {
    own_runtime_failed_ = true;
    recorded_.notes = {stand_in_note(reference_.model(), cause)};
    return record_on({}, for_loss);
  }
}

// Runs the tested model once. If it does not run, the recorded comparison says why.
bool GenerationComparer::run_tested() try {
  if (got_) return true;
  RuntimeProcess process = make_runtime_process(options_.host);
  const auto load = [&](const Runtime& runtime) {
    return tested_.load(process, runtime, 0, options_.progress, calls_in(script_));
  };
  std::optional<Decoder> decoder;
  try {
    decoder = load(options_.on.empty() ? Runtime::default_for(tested_.model().format(), false)
                                       : Runtime::parse(options_.on, false));
  } catch (const Refusal& cause) {
    // A file that its runtime rejects is at fault, unless that runtime rejected the reference as well.
    const bool is_excused = (own_runtime_failed_ && tested_.model().format() == reference_.model().format()) ||
                            tested_.model().read_only || dynamic_cast<const MissingRuntime*>(&cause);
    if (!is_excused || !options_.on.empty() || !options_.host.via.empty()) throw;
    recorded_.notes.push_back(stand_in_note(tested_.model(), cause));
    decoder = load({});
  }
  recorded_.tested.runtime = decoder->runtime();
  Predictions got;
  predict(*decoder, script_, got);
  got_ = std::move(got);
  return true;
} catch (const MissingRuntime&) {
  throw;
} catch (const Blocked&) {  // the engine's limit, not the file's fault
  throw;
} catch (const Refusal& failure) {
  recorded_.failure = failure.what();
  return false;
}

// Of the greedy reading only. Nothing if the engine cannot run the model.
std::optional<Predictions> GenerationComparer::on_engine(const Model& imported) const try {
  const std::optional<TextInterface> interface = TextInterface::of(imported.graph);
  if (!interface || !interface->ports().logits) return std::nullopt;
  Decoder decoder({*interface, engine_session(imported.clone(), imported.graph.inputs().size())});
  Predictions predictions;
  predict(decoder, std::span(script_).first(1), predictions);
  return predictions;
} catch (const Refusal&) {
  return std::nullopt;
}

Comparison GenerationComparer::judged(const Predictions& expected, const Predictions& got, double limit,
                                      double at_least) const {
  const Divergence found = divergence(expected, got);
  limit = std::max({limit * std::min(1.0, found.confidence / kFullConfidence), at_least, kNegligible});
  Comparison comparison = recorded_;
  comparison.match = found.kl <= limit;
  comparison.generation = {comparison.match,     origin_,         found.positions,  found.kl, limit,
                           found.same_top_token, found.generated, found.same_tokens};
  Tensors rows;
  for (const Tensor& logits : expected.logits[0]) rows.push_back(last_rows(logits, 1));
  if (comparison.match && rows.size() > 1 && stands_still(rows)) {
    comparison.conclusive = false;
    comparison.warnings.emplace_back("the reference predicts the same whatever the text, so generating shows nothing");
  }
  return comparison;
}

void GenerationComparer::compare_further_outputs(Comparison& comparison, const Tolerance& tolerance) const {
  const std::vector<size_t> indices = reference_.interface().further_outputs();
  for (size_t i = 0; i < indices.size(); ++i) {
    const std::string& name = reference_.model().outputs.at(indices[i]).name;
    const Tensor& expected = expected_.further_outputs.at(i);
    if (indices.size() != got_->further_outputs.size() || got_->further_outputs[i].shape() != expected.shape()) {
      comparison.warnings.push_back(fmt::format("the output \"{}\" was not compared, since its shape differs", name));
      continue;
    }
    comparison.outputs.push_back(
        describe(difference(expected, got_->further_outputs[i].cast(expected.dtype()), tolerance), name, kSample));
    comparison.match = comparison.match && comparison.outputs.back().match;
  }
}

double GenerationComparer::limit_on_engine() const {
  return reference_.uses_half() || tested_.uses_half() ? kHalfLimit : kSameWeightsLimit;
}

bool GenerationComparer::is_reference_as_noisy(double kl) const {
  constexpr double kShare = 1.0 / 3;
  if (!reference_.rounds_activations()) return false;
  const std::optional<Predictions> again = on_engine(reference_.model().imported);
  return again && divergence(expected_, *again).kl >= kShare * kl;
}

Comparison GenerationComparer::within_rounding() {
  if (!run_tested()) return recorded_;
  const bool has_integers = std::min(reference_.weight_bits(), tested_.weight_bits()) <= 8;
  const Precision precision =
      has_integers ? Precision::quantized : std::max(reference_.model().precision, tested_.model().precision);
  const double limit = precision == Precision::full   ? kFloatLimit
                       : precision == Precision::half ? kHalfLimit
                                                      : kRoundingLimit;
  Comparison comparison = judged(expected_, *got_, limit, options_.tolerance.value_or(0));
  if (precision != Precision::full) return comparison;

  // KL weighs only the likely tokens, so in float32 every logit is held to the usual limit too.
  Difference worst;
  for (size_t reading = 0; reading < script_.size(); ++reading) {
    for (size_t step = 0; step < script_[reading].steps.size(); ++step) {
      const Difference found = difference(last_rows(expected_.logits[reading][step], 1),
                                          last_rows(got_->logits[reading][step], 1), {.limit = options_.tolerance});
      if (found.badness() >= worst.badness()) worst = found;
    }
  }
  comparison.outputs = {
      describe(worst, reference_.model().outputs.at(*reference_.interface().ports().logits).name, kSample)};
  comparison.match = comparison.match && worst.is_within();
  return comparison;
}

Comparison GenerationComparer::compare() {
  Comparison comparison = within_rounding();
  if (!comparison.generation) return comparison;
  if (!comparison.generation->match && is_reference_as_noisy(comparison.generation->kl)) {
    comparison.match = true;
    comparison.conclusive = false;
    comparison.warnings.emplace_back("nothing was shown: rounding alone moves the reference's own predictions as far");
    return comparison;
  }
  // The limit for integer weights leaves room for the runtimes' rounding, which the engine does not need.
  if (comparison.match && tested_.weight_bits() <= 8 && !reference_.rounds_activations() &&
      !tested_.rounds_activations()) {
    const std::optional<Predictions> theirs = on_engine(reference_.model().imported);
    const std::optional<Predictions> ours = theirs ? on_engine(tested_.model().imported) : std::nullopt;
    if (Comparison found =
            ours ? judged(*theirs, *ours, limit_on_engine(), options_.tolerance.value_or(0)) : comparison;
        !found.match) {
      found.reference.runtime = found.tested.runtime = kEngine;
      return found;
    }
  }
  compare_further_outputs(
      comparison, {std::max(reference_.model().precision, tested_.model().precision), true, options_.tolerance});
  return comparison;
}

void GenerationComparer::add_to(Comparison& comparison) {
  if (!comparison.failure.empty()) return;
  Comparison found;
  try {
    if (!record(false)) return;
    found = within_rounding();
  } catch (const Refusal& cause) {
    comparison.notes.push_back(fmt::format("No text was generated, because {}", cause.what()));
    return;
  }
  comparison.generation = found.generation;
  if (found.match) return;
  if (found.generation && is_reference_as_noisy(found.generation->kl)) {
    comparison.generation->match = true;
    comparison.notes.emplace_back(
        "Rounding alone moves the reference's predictions as far, so the KL was not held to its limit.");
    return;
  }
  if (comparison.match)
    std::ranges::copy_if(found.outputs, std::back_inserter(comparison.outputs), std::not_fn(&OutputDifference::match));
  comparison.match = false;
  comparison.failure = found.failure;
}

Comparison GenerationComparer::loss(const std::optional<Model>& compiled) {
  constexpr double kMostRelativeError = 0.5;
  if (!run_tested()) return recorded_;
  // A file that unpacks its 4-bit weights on each run is imported with a byte for each.
  const int bits = std::min(tested_.weight_bits(), compiled ? weight_bits_of(*compiled) : INT_MAX);
  const bool was_quantized = reference_.weight_bits() <= 8;
  const double limit = bits <= 4 ? kFourBitLimit : bits <= 8 || was_quantized ? kEightBitLimit : kHalfLimit;
  Comparison comparison = judged(expected_, *got_, options_.tolerance ? 0 : limit, options_.tolerance.value_or(0));
  compare_further_outputs(comparison, {Precision::quantized, true, kMostRelativeError});
  return comparison;
}

Comparison GenerationComparer::trace_conversion(std::optional<Model> compiled) {
  const auto step = [&](const Predictions& before, const Predictions& after, double limit, const RunSide& reference,
                        double at_least = 0) {
    Comparison comparison = judged(before, after, limit, at_least);
    comparison.reference = reference;
    comparison.samples = std::ssize(script_[0].steps);
    return comparison;
  };
  if (!reference_.rounds_activations()) {
    if (const std::optional<Predictions> imported = on_engine(reference_.model().imported)) {
      Comparison found = step(expected_, *imported, reference_.weight_bits() <= 8 ? kRoundingLimit : limit_on_engine(),
                              recorded_.reference);
      found.tested.runtime = kEngine;
      found.notes.emplace_back(
          "This difference was found in importing, before the change of precision, so it is not rounding.");
      if (!found.match) return found;
    }
  }
  // Where activations are rounded, two runs differ by about as much as each loses.
  const bool is_chaotic = tested_.rounds_activations();
  const std::optional<Predictions> meant = on_engine(compiled ? *compiled : tested_.model().imported);
  compiled.reset();
  if (!meant) {
    Comparison decided = loss();
    decided.match = decided.generation->match = true;  // by the caller
    decided.notes.emplace_back("The built-in engine cannot run the converted graph, so only the loss was judged.");
    return decided;
  }
  const RunSide graph{"the converted graph", kEngine};
  if (const std::optional<Predictions> written = is_chaotic ? std::nullopt : on_engine(tested_.model().imported)) {
    Comparison found = step(*meant, *written, limit_on_engine(), graph);
    found.tested.runtime = kEngine;
    if (!found.match) return found;
  }
  const double lost = divergence(expected_, *meant).kl;
  return step(*meant, *got_, kEightBitLimit, graph,
              std::max(is_chaotic ? 2 * lost : 0, options_.tolerance.value_or(0)));
}

}  // namespace opfit
