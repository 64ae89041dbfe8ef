#include "api/verify_task.h"

#include "advice/remedies.h"
#include "api/command_printer.h"
#include "api/device_build.h"
#include "api/parse_options.h"
#include "api/save.h"
#include "compile/fit.h"
#include "formats/formats.h"
#include "support/platform/scratch.h"

namespace opfit {
namespace {

VerifyTask task_without_callbacks(const Request& request) {
  VerifyOptions checks = verify_options(request.flags);
  checks.on = runtime_on_chip(checks.on, request.target);
  return {.source = request.flags.model,
          .output = request.output.string(),
          .checks = std::move(checks),
          .has_own_data = !request.flags.verify.data.sources.empty(),
          .accepts_any_loss = request.options.calibration.max_drop.has_value(),
          .target_runtime = request.target.runtime};
}

Verification verify_in_scratch_folder(Compiled compiled, const Request& request, const VerifyTask& task) {
  const ScratchFolder folder;
  StagedFiles files(folder.path() / request.output.filename());
  return verify(compiled, save(compiled, request, files), task);
}

std::optional<Comparison> compare_in_full_precision(const Request& request, const VerifyOptions& checks) {
  VerifyTask task = task_without_callbacks(request);
  task.checks = checks;
  Compiled control = compile(read_model(request.flags.model), request.target, in_full_precision(request.options));
  return verify_in_scratch_folder(std::move(control), request, task).comparison;
}

// The request with other options. If they no longer calibrate, the calibration data is still what it is verified on.
Request with_options(Request request, const CompileOptions& options) {
  request.options = options;
  if (!options.is_target_chosen) request.target = plain_profile(request.target.format);
  if (!options.calibration.samples) {
    request.flags.verify.data = verify_options(request.flags).data;
    request.flags.calibration = {};
  }
  return request;
}

bool is_verified(const Request& request) try {
  VerifyTask task = task_without_callbacks(request);
  task.checks.every_layer = false;
  task.compare_in_full_precision = std::bind_front(compare_in_full_precision, std::cref(request));

  Compiled compiled = compile_best(read_model(request.flags.model), request.target, request.options);
  require_fit(compiled, request.target, request.options);
  return verify_in_scratch_folder(std::move(compiled), request, task).verified();
} catch (const std::runtime_error&) {  // the options do not suit the model or the target
  return false;
}

Strings command_that_keeps_accuracy(const Request& request) {
  const std::optional<CompileOptions> found = options_that_keep_accuracy(
      request.target, request.options,
      [&](const CompileOptions& options) { return is_verified(with_options(request, options)); });
  if (!found) return {};
  // On other inputs, or on another runtime, the verdict might differ.
  return with_verify_flags(request.command_for(*found), with_options(request, *found).flags);
}

}  // namespace

VerifyTask verify_task(const Request& request) {
  VerifyTask task = task_without_callbacks(request);
  task.compare_in_full_precision = std::bind_front(compare_in_full_precision, std::cref(request));
  if (!request.flags.force) task.command_that_keeps_accuracy = [&] { return command_that_keeps_accuracy(request); };
  if (!request.options.calibration.samples) {  // calibrating again for each candidate would take too long
    task.command_that_avoids = [&](const BadLayer& bad) {
      const Model source = read_model(request.flags.model);
      return command_that_avoids(bad, {source, request.target, request.command_for}, request.options);
    };
  }
  return task;
}

}  // namespace opfit
