#include "opfit/check.h"

#include <algorithm>
#include <map>

#include "api/describe.h"
#include "api/dry_run.h"
#include "api/errors.h"
#include "api/stated_preparation.h"
#include "data/prepare.h"
#include "formats/formats.h"
#include "runtime/registry.h"
#include "support/words.h"
#include "target/costs.h"

namespace opfit {
namespace {

constexpr double kLargestTail = 0.1;  // of the multiply-adds; cutting off more does not count as a repair

ConvertOptions as_conversion(const CheckOptions& options, const Profile& target) {
  std::string name = Path(options.model).stem().string() + "_" + target.name;
  std::replace(name.begin(), name.end(), '/', '_');
  return {.model = options.model,
          .output = name + std::string(format_of(target.format).extension),
          .target = options.target,
          .edit = options.edit,
          .quantize = options.quantize,
          .approximate = options.approximate,
          .avoid = options.avoid,
          .no_verify = true};
}

Share share_of(const Partition& partition, const std::vector<double>& work) {
  Share share{.runs = partition.runs, .layers = std::ssize(partition.on_target)};
  for (size_t i = 0; i < work.size(); ++i) {
    share.multiply_adds += work[i];
    if (!partition.on_target.at(i)) continue;
    ++share.layers_on_target;
    share.multiply_adds_on_target += work[i];
  }
  return share;
}

std::optional<Share> share_of(const DryRun& run) {
  if (!run.conversion) return std::nullopt;
  return share_of(run.partition, multiply_adds(run.conversion->model, run.conversion->format.dialect));
}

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

class Checker {
 public:
  explicit Checker(const CheckOptions& options)
      : model_(read_model(options.model)),
        asked_(as_conversion(options, load_profile(options.target, runtime_names(), model_.origin))),
        target_(target_of(asked_)),
        result_{.model = describe(model_, options.model),
                .target = target_.name,
                .has_cpu_fallback = target_.fallback != Fallback::none} {}

  CheckResult run() && {
    const Partition before = model_.origin == target_.format ? judge_as_read(target_) : judge_other_format();
    result_.unsupported = obstacles_of(before);
    result_.downstream = describe(before.downstream);
    list_layers_on_cpu();
    if (before.fits() && !has_unjudged_options()) {
      result_.verdict = Verdict::fits;
      result_.after = result_.before;
    } else {
      take(advise(asked_, target_, model_), before);
    }
    return std::move(result_);
  }

 private:
  // The file as read shows only a cut, and a plain conversion only the edits.
  bool has_unjudged_options() const {
    if (!asked_.quantize.empty() || !asked_.avoid.empty()) return true;
    return model_.origin == target_.format && (asks_for_new_layers(asked_) || fixes_sizes(asked_.edit));
  }

  bool needs_no_further_options(const DryRun& run) const {
    ConvertOptions given = asked_;
    given.calibration.blind = run.suggested.calibration.blind;
    return command_for(given) == command_for(run.suggested);
  }

  Partition judge_as_read(const Profile& profile) {
    Conversion edited(asked_);
    cut_and_fix_shapes(edited);
    const Model& model = edited.model;
    const std::vector<double> work = multiply_adds(model, model.origin);
    Partition partition = partition_of(profile, model);
    result_.before = share_of(partition, work);
    if (edited.edited_source) result_.command = command_for(asked_);
    return partition;
  }

  // That opfit's conversion avoids a fault does not help someone who converts with the vendor's tool.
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
    const ConvertOptions plain{
        .model = asked_.model, .output = asked_.output, .edit = asked_.edit, .opset = target_.opset, .no_verify = true};
    const DryRun run(plain, target_);
    result_.before = share_of(run);
    result_.command = command_for(asked_);
    result_.notes.push_back(
        fmt::format("{} takes {} files, so this is what a plain conversion would give.", target_.name, target_.format));
    return run.partition;
  }

  void list_layers_on_cpu() {
    if (!result_.has_cpu_fallback) return;
    std::set<int> indices;
    for (const Obstacle& obstacle : result_.unsupported) indices.insert(obstacle.layer.index);
    for (const LayerProblem& layer : result_.downstream) indices.insert(layer.index);
    result_.on_cpu.assign(indices.lower_bound(0), indices.end());
  }

  bool is_small(const std::set<int>& tail) const {
    const std::vector<double> work = multiply_adds(model_, model_.origin);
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
    ConvertOptions options = run.suggested;
    const bool may_get_photos =
        options.calibration.blind && run.conversion && std::ranges::any_of(run.conversion->source_inputs, suits_photos);
    if (may_get_photos && lacks_picture_scaling(options)) {
      options.verify.data.prepare = {"STEPS"};
      result_.scaling_choices = kScalingChoices;
    }
    return command_for(options);
  }

  void take(const Advice& advice, const Partition& before) {
    const bool cuts = advice.cut && !advice.whole->partition.runs && is_small(advice.tail);
    const DryRun& best = cuts ? *advice.cut : *advice.whole;
    const Partition& after = best.partition;
    result_.verdict = after.fits() ? Verdict::fixable : after.runs ? Verdict::partial : Verdict::blocked;
    result_.fault = advice.whole->partition.fits() && !best.suggested.approximate ? "conversion" : "architecture";
    if (before.fits() && after.fits() && needs_no_further_options(best)) {
      result_.verdict = Verdict::fits;
      result_.fault.clear();
    }
    result_.after = share_of(best);
    result_.remaining = obstacles_of(after);
    result_.needs_calibration = best.options.calibration.blind;
    const bool helps = after.runs && (model_.origin != target_.format || before.fits() || after.is_better_than(before));
    result_.command = helps ? command_of(best) : Strings{};
    if (best.conversion && helps) {
      result_.rewrites = rewrites_of(*best.conversion);
      result_.rewritten = rewritten_layers(*best.conversion);
    }
    if (advice.cut) {
      result_.cut = advice.cut->options.edit.stop_at;
      if (!cuts) result_.cut_command = command_of(*advice.cut);
    }
    if (after.causes.empty() && !best.refusal.empty()) result_.notes.push_back(best.refusal);
    if (best.suggested.edit.shapes != asked_.edit.shapes) {
      result_.notes.emplace_back("The sizes after --shape are examples. Give `check` your own to be sure of them.");
    }
    name_fixes(best, advice.tail, cuts);
  }

  void name_fixes(const DryRun& best, const std::set<int>& tail, bool cuts) {
    std::map<int, const Rewrite*> rewritten;
    for (const AppliedRewrite& applied : best.conversion ? best.conversion->legalized.rewrites : Legalized().rewrites) {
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
      } else if (problem != left.end() || !best.conversion) {
        if (problem != left.end()) layer.tried = problem->second->tried;
        if (layer.fix.empty() && tail.contains(layer.index)) layer.fix = "Cut the model before it.";
      } else if (result_.needs_calibration && is_float_model(model_)) {
        layer.fix = "Quantize the model: convert does that, given calibration data.";
      } else if (rewrite != rewritten.end()) {
        layer.fix = fmt::format("convert replaces it ({}, {}).", rewrite->second->name, rewrite->second->fidelity);
      } else if (best.suggested.quantize == "none") {
        layer.fix = "convert repairs it, with --quantize none.";
      } else {
        layer.fix = "convert removes it, or writes it in a form that the target takes.";
      }
    }
  }

  const Model model_;
  const ConvertOptions asked_;
  const Profile target_;
  CheckResult result_;
};

}  // namespace

CheckResult check(const CheckOptions& options) try {
  if (options.target.empty()) bad_input("name a target with --target; `opfit targets` lists the built-in ones");
  return Checker(options).run();
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
