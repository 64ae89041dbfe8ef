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

}  // namespace

Strings command_that_keeps_accuracy(const Conversion& ruined) {
  const QuantizationNeeds& needs = ruined.target.quantization;
  const std::string& mode = ruined.quantize_mode;
  ConvertOptions options = ruined.options;
  options.calibration.cache.clear();
  if (mode == "int8" && needs.int16 && !options.calibration.sources.empty()) {
    options.quantize = "int16";
    options.edit.io_type.clear();
    if (is_verified(options)) return command_for(options);
  }

  options.verify = verify_options(ruined.options);
  options.calibration = {};
  options.edit.io_type.clear();
  if (needs.required) options.target.clear();
  const Strings gentler{"dynamic", "fp16", ""};
  const auto tried = std::ranges::find(gentler, mode);
  for (auto next = tried == gentler.end() ? gentler.begin() : tried + 1; next != gentler.end(); ++next) {
    options.quantize = *next;
    if (is_verified(options)) return command_for(options);
  }
  return {};
}

}  // namespace opfit
