#pragma once

#include <functional>

#include "opfit/convert.h"

namespace opfit {

// What is given here is part of every conversion that `check` tries, and of the command that it suggests.
struct CheckOptions {
  std::string model;
  std::string target;  // a built-in profile or a YAML file
  EditOptions edit;
  std::string quantize;
  bool approximate = false;
  std::vector<std::string> avoid;
  std::string memory_limit;  // as in ConvertOptions
};

enum class Verdict {
  fits,     // as it stands or, from another format, after a plain conversion
  fixable,  // the suggested command gives a model that fits
  partial,  // it can run, but some layers stay on the CPU
  blocked,
};

// A layer that breaks one of the target's limits, and does not merely follow a layer that does.
struct Obstacle {
  LayerProblem layer;
  std::string effect;  // "refused", "fails" (the whole model is rejected) or "wrong" (accepted, but computed wrongly)
  std::string grade;   // "documented", "observed", "reported" or "unverified"
  std::string source;  // of the limit

  bool is_certain() const { return grade != "unverified"; }
};

// How much of a model runs on the target.
struct Share {
  bool runs = true;
  int64_t layers = 0;
  int64_t layers_on_target = 0;
  double multiply_adds = 0;  // of convolutions and matrix products; a dynamic size counts as 1
  double multiply_adds_on_target = 0;
  Costs costs;
};

struct CheckResult {
  ModelInfo model;
  std::string target;
  bool has_cpu_fallback = false;
  std::optional<int64_t> memory_limit;  // in bytes
  Verdict verdict = Verdict::blocked;
  std::string fault;  // "conversion", "architecture", "memory" or "shape"; empty if it fits

  std::vector<Obstacle> unsupported;
  std::vector<LayerProblem> downstream;  // on the CPU only because of a layer before them
  std::vector<int> on_cpu;               // both kinds, by index
  std::optional<Share> before;           // none if the model cannot be put into the target's format
  std::optional<Share> after;            // of the command's result
  std::vector<Obstacle> remaining;       // what the command leaves

  bool needs_calibration = false;
  std::string scaling_choices;  // lines of text, if the command has --prepare STEPS for pictures of unknown scaling
  std::vector<NameCount> rewrites;
  std::vector<RewrittenLayer> rewritten;
  std::vector<std::string> cut;  // the tensors at which to stop, so that all before them fits
  std::vector<std::string> notes;
  std::vector<std::string> command;      // its words, from "opfit" on; empty if no conversion is needed or helps
  std::vector<std::string> cut_command;  // another way, where `command` does not cut and leaves something
};

// A dry run of `convert`, with the fewest further options that make the model fit. Runs no vendor's software.
CheckResult check(const CheckOptions& options);

// The answers for all built-in targets, in the order of built_in_targets().
struct TargetSurvey {
  ModelInfo model;
  std::vector<CheckResult> targets;
};

// Ignores `options.target`. A memory limit applies to the targets that take one.
// Targets are checked on all cores. `on_result` gets each answer as soon as it is known, on the calling thread.
TargetSurvey check_all_targets(const CheckOptions& options,
                               const std::function<void(const CheckResult&)>& on_result = {});

}  // namespace opfit
