#include <algorithm>

#include "api/conversion.h"
#include "api/dry_run.h"

namespace opfit {
namespace {

bool is_verified(ConvertOptions options) try {
  const ScratchFolder folder;
  options.output = folder.path() / Path(options.output).filename();
  options.force = true;  // so that a failure does not look for a remedy in turn
  options.verify.every_layer = false;
  auto conversion = std::make_unique<Conversion>(options);
  StagedFiles files(conversion->output);
  transform(conversion);
  place_result(*conversion);
  write_and_verify(*conversion, files);
  return conversion->result.verified();
} catch (const std::runtime_error&) {  // the options do not suit the model or the target
  return false;
}

// On other inputs, or on another runtime, the verdict might be another.
Strings command_with_its_checks(const ConvertOptions& options) {
  const VerifyOptions& checks = options.verify;
  Strings words = command_for(options);
  const auto add = [&](const char* flag, const std::string& text) {
    if (!text.empty()) words.insert(words.end(), {flag, text});
  };
  for (const std::string& source : checks.data.sources) add("--data", source);
  if (options.calibration.sources.empty()) {
    for (const std::string& steps : checks.data.prepare) add("--prepare", steps);
  }
  if (checks.samples != VerifyOptions().samples) add("--samples", std::to_string(checks.samples));
  if (checks.tolerance) add("--tolerance", fmt::format("{}", *checks.tolerance));
  add("--on", checks.on);
  add("--against", checks.against);
  add("--via", checks.host.via);
  return words;
}

}  // namespace

Strings command_that_keeps_accuracy(const Conversion& ruined) {
  const QuantizationNeeds& needs = ruined.target.quantization;
  const std::string& mode = ruined.quantize_mode;
  ConvertOptions options = ruined.options;
  options.calibration.cache.clear();
  if (mode == "int8" && needs.int16 && !options.calibration.sources.empty()) {
    options.quantize = "int16";
    options.edit.io_type.clear();
    if (is_verified(options)) return command_with_its_checks(options);
  }

  options.verify.data = verify_options(ruined.options).data;
  options.calibration = {};
  options.edit.io_type.clear();
  if (needs.required) options.target.clear();
  const Strings gentler{"dynamic", "fp16", ""};
  const auto tried = std::ranges::find(gentler, mode);
  for (auto next = tried == gentler.end() ? gentler.begin() : tried + 1; next != gentler.end(); ++next) {
    options.quantize = *next;
    if (is_verified(options)) return command_with_its_checks(options);
  }
  return {};
}

}  // namespace opfit
