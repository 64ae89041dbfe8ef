#include "advice/check.h"

#include <algorithm>
#include <map>

#include "advice/memory.h"
#include "advice/search.h"
#include "advice/share.h"
#include "compile/avoid.h"
#include "compile/costs.h"
#include "compile/report.h"
#include "data/prepare.h"
#include "scaling/stated_preparation.h"
#include "target/costs.h"

namespace opfit {
namespace {

constexpr double kLargestTail = 0.1;  // of the multiply-adds; cutting off more does not count as a repair

bool is_for_memory(const Obstacle& obstacle) { return obstacle.source == kMemoryLimit; }

std::vector<Obstacle> obstacles_of(const Partition& partition) {
  std::vector<Obstacle> obstacles;
  for (const auto& [problem, evidence] : partition.causes) {
    obstacles.push_back(
        {describe(Problems{problem})[0], to_string(evidence.effect), to_string(evidence.grade), evidence.source});
  }
  return obstacles;
}

// Smaller grids, and single planes with no axis for channels, hold features and not photos.
bool suits_photos(const InputSpec& input) {
  constexpr int64_t kFewestPixels = 24 * 24;
  const std::optional<int> channels = picture_channels(input, {});
  return channels && (input.type.rank() == 4 || *channels > 1) &&
         input.type.count().high() / *channels >= kFewestPixels;
}

bool has_shape(const Port& input) {
  const Type& type = input.value.type();
  return type.ranked || type.dtype == DType::opaque || input.value.users().empty();
}

class Checker {
 public:
  Checker(const Path& path, const Question& question, const CompileOptions& asked, PlainConversion& plain)
      : path_(path),
        question_(question),
        model_(question.source),
        asked_(asked),
        plain_(plain),
        target_(with_avoided_ops(question.target, asked.avoid)),
        result_{.target = target_.name,
                .has_cpu_fallback = target_.fallback != Fallback::none,
                .memory_limit = asked.memory_limit} {}

  CheckResult run() && {
    const Partition before = model_.origin == target_.format ? judge_as_read(target_) : judge_other_format();
    result_.unsupported = obstacles_of(before);
    result_.downstream = describe(before.downstream);
    list_layers_on_cpu();
    if (before.fits() && !has_unjudged_options()) {
      result_.verdict = Verdict::fits;
      result_.after = result_.before;
    } else {
      report(advise(question_, asked_), before);
    }
    return std::move(result_);
  }

 private:
  // Whether some option goes beyond what `before` was judged with: a cut for the file as read, and the edits for a
  // plain conversion.
  bool has_unjudged_options() const {
    if (asked_.quantize != QuantizeMode::keep || !asked_.avoid.empty()) return true;
    return model_.origin == target_.format && (asked_.asks_for_new_layers() || asked_.edits.fixes_sizes());
  }

  bool needs_no_further_options(const DryRun& run) const {
    const CompileOptions given = run.suggested.calibration.guess_ranges ? with_guessed_ranges(asked_) : asked_;
    return question_.command_for(given) == question_.command_for(run.suggested);
  }

  Partition judge_as_read(const Profile& profile) {
    const Compiled cut = cut_only(copy_to_compile(model_), asked_.edits);
    Partition partition = partition_of(profile, cut.model);
    result_.before =
        share_of(profile, cut.model, partition, workload_of(cut.model, profile.format), !cut.reference.edited);
    if (asked_.memory_limit && !profile.memory_planner.empty()) {
      hold_to_memory_limit(partition, cut.model.graph, result_.before->costs, *asked_.memory_limit);
      result_.before->runs = partition.runs;
    }
    if (cut.reference.edited) result_.command = question_.command_for(asked_);
    return partition;
  }

  // Faults of the vendor's own converter come first: its users meet them even if opfit's conversion would not.
  Partition judge_other_format() {
    const auto imported = std::ranges::find(target_.imports, model_.origin, &Profile::format);
    if (imported == target_.imports.end()) return judge_plain_conversion();
    Partition partition = judge_as_read(*imported);
    if (partition.fits()) return judge_plain_conversion();
    result_.notes.push_back(fmt::format("{} takes {} files, so this is what its vendor's converter would give.",
                                        target_.name, target_.format));
    return partition;
  }

  Partition judge_plain_conversion() {
    const auto& [partition, share] = plain_.judgement_for(question_);
    result_.before = share;
    result_.command = question_.command_for(asked_);
    result_.notes.push_back(
        fmt::format("{} takes {} files, so this is what a plain conversion would give.", target_.name, target_.format));
    return partition;
  }

  void list_layers_on_cpu() {
    if (!result_.has_cpu_fallback) return;
    std::set<int> indices;
    for (const Obstacle& obstacle : result_.unsupported) {
      if (!is_for_memory(obstacle)) indices.insert(obstacle.layer.index);
    }
    for (const LayerProblem& layer : result_.downstream) indices.insert(layer.index);
    result_.on_cpu.assign(indices.lower_bound(0), indices.end());
  }

  // Whether the file gives an input no shape at all, as frozen graphs often do, and no flag gives it one.
  bool lacks_a_shape() const {
    if (std::ranges::all_of(model_.graph.inputs(), has_shape)) return false;
    return !std::ranges::all_of(cut_only(copy_to_compile(model_), asked_.edits).model.graph.inputs(), has_shape);
  }

  bool is_small(const std::set<int>& tail) const {
    const std::vector<double> work = workload_of(model_, model_.origin).multiply_adds;
    double all = 0;
    double in_tail = 0;
    for (size_t i = 0; i < work.size(); ++i) {
      all += work[i];
      in_tail += tail.contains(static_cast<int>(i)) ? work[i] : 0;
    }
    return all > 0 && in_tail <= kLargestTail * all;
  }

  // Only the user knows how pictures are scaled where the model does not say, and a guess could ruin the result.
  Strings command_of(const DryRun& run) {
    CompileOptions options = run.suggested;
    const bool may_get_photos = options.calibration.guess_ranges && run.compiled &&
                                std::ranges::any_of(run.compiled->imported_inputs, suits_photos);
    if (may_get_photos && lacks_picture_scaling({path_, model_, question_.target, options})) {
      options.calibration.preparation = "STEPS";
      result_.scaling_choices = kScalingChoices;
    }
    return question_.command_for(options);
  }

  void report(const Advice& advice, const Partition& before) {
    const bool cuts = advice.cut && !advice.whole.partition.runs && is_small(advice.tail);
    const DryRun& best = cuts ? *advice.cut : advice.whole;
    const Partition& after = best.partition;
    result_.verdict = after.fits() ? Verdict::fixable : after.runs ? Verdict::partial : Verdict::blocked;
    result_.fault = advice.whole.partition.fits() && !best.suggested.approximate ? "conversion" : "architecture";
    if (before.fits() && after.fits() && needs_no_further_options(best)) {
      result_.verdict = Verdict::fits;
      result_.fault.clear();
    }
    result_.after = share_of(target_, best);
    result_.remaining = obstacles_of(after);
    const std::vector<Obstacle>& deciding = after.fits() ? result_.unsupported : result_.remaining;
    if (std::ranges::any_of(deciding, is_for_memory)) result_.fault = "memory";
    if (!after.fits() && lacks_a_shape()) result_.fault = "shape";
    for (const std::string& note : memory_advice(question_, best)) result_.notes.push_back(note);
    result_.needs_calibration = best.options.calibration.guess_ranges;
    const bool helps = after.runs && (model_.origin != target_.format || before.fits() || after.is_better_than(before));
    result_.command = helps ? command_of(best) : Strings{};
    if (best.compiled && helps) {
      result_.rewrites = rewrite_counts(best.compiled->legalized);
      result_.rewritten = rewritten_layers(best.compiled->legalized);
    }
    if (advice.cut && (cuts || best.partition.excess_bytes == 0)) {  // to cut at the peak would leave out most of it
      result_.cut = advice.cut->options.edits.stop_at;
      if (!cuts) result_.cut_command = command_of(*advice.cut);
    }
    if (after.causes.empty() && !best.refusal.empty()) {  // no layer is to blame, and the refusal says what is
      result_.notes.push_back(best.refusal);
      if (result_.unsupported.empty()) result_.fault.clear();
    }
    if (best.suggested.edits.shapes != asked_.edits.shapes) {
      result_.notes.emplace_back("The sizes after --shape are examples. Give `check` your own to be sure of them.");
    }
    name_fixes(best, result_.cut.empty() ? std::set<int>() : advice.tail, cuts);
  }

  void name_fixes(const DryRun& best, const std::set<int>& tail, bool cuts) {
    std::map<int, const Rewrite*> rewritten;
    for (const AppliedRewrite& applied : best.compiled ? best.compiled->legalized.rewrites : Legalized().rewrites) {
      for (const auto& layer : applied.layers) rewritten.emplace(layer->index, applied.rewrite);
    }
    std::map<int, const Problem*> left;
    for (const Cause& cause : best.partition.causes) left.emplace(cause.problem.layer.index, &cause.problem);

    for (Obstacle& obstacle : result_.unsupported) {
      LayerProblem& layer = obstacle.layer;
      const auto problem = left.find(layer.index);
      const auto rewrite = rewritten.find(layer.index);
      if (cuts && tail.contains(layer.index)) {
        layer.fix = "Cut the model before it, and run the tail on the host.";
      } else if (is_for_memory(obstacle)) {
        if (best.partition.runs) layer.fix = "The command below gives a model that is within the limit.";
      } else if (problem != left.end() || !best.compiled) {
        if (problem != left.end()) layer.tried = problem->second->tried;
        if (layer.fix.empty() && tail.contains(layer.index)) layer.fix = "Cut the model before it.";
      } else if (result_.needs_calibration && is_float_model(model_)) {
        layer.fix = "Quantize the model: convert does that, given calibration data.";
      } else if (rewrite != rewritten.end()) {
        layer.fix = fmt::format("convert replaces it ({}, {}).", rewrite->second->name, rewrite->second->fidelity);
      } else if (best.suggested.quantize == QuantizeMode::none) {
        layer.fix = "convert repairs it, with --quantize none.";
      } else {
        layer.fix = "convert removes it, or writes it in a form that the target takes.";
      }
    }
  }

  const Path& path_;
  const Question& question_;
  const Model& model_;
  const CompileOptions& asked_;
  PlainConversion& plain_;
  const Profile target_;  // with the avoided ops
  CheckResult result_;
};

}  // namespace

CheckResult check_model(const Path& path, const Question& question, const CompileOptions& asked,
                        PlainConversion& plain) {
  return Checker(path, question, asked, plain).run();
}

}  // namespace opfit
