#include "opfit/check.h"

#include <algorithm>

#include "advice/check.h"
#include "api/describe.h"
#include "api/errors.h"
#include "api/request.h"
#include "formats/formats.h"
#include "runtime/registry.h"

namespace opfit {
namespace {

// The flags that every suggested command starts from.
ConvertOptions as_conversion(const CheckOptions& options, const Profile& target) {
  std::string name = Path(options.model).stem().string() + "_" + target.name;
  std::replace(name.begin(), name.end(), '/', '_');
  return {.model = options.model,
          .output = options.edit.loader.empty() ? name + std::string(format_of(target.format).extension)
                                                : output_for_loader(name, target.format),
          .target = options.target,
          .edit = options.edit,
          .quantize = options.quantize,
          .approximate = options.approximate,
          .avoid = options.avoid,
          .no_verify = true,
          .memory_limit = options.memory_limit};
}

CheckResult check_on(const Profile& target, const Model& source, const CheckOptions& options) {
  const Request request = parse_request(with_loader_paths(as_conversion(options, target)), target, source);
  return check_model(options.model, {source, request.target, request.command_for}, request.options);
}

}  // namespace

CheckResult check(const CheckOptions& options) try {
  if (options.target.empty()) bad_input("name a target with --target; `opfit targets` lists the built-in ones");
  const Model source = read_model(options.model);
  CheckResult result = check_on(load_profile(options.target, runtime_names(), source.origin), source, options);
  result.model = describe(source, options.model);
  return result;
} catch (...) {
  rethrow_as_error();
}

TargetSurvey check_all_targets(const CheckOptions& options,
                               const std::function<void(const CheckResult&)>& on_result) try {
  const Model source = read_model(options.model);
  TargetSurvey survey{.model = describe(source, options.model)};
  Strings unsuited;  // why the options do not suit a target, as 16 bits do not suit one that lacks them
  for (const std::string& name : built_in_profiles()) {
    if (name.find("-opset") != std::string::npos) continue;  // there is one for each opset, and they differ little
    const Profile target = load_profile(name, runtime_names(), source.origin);
    CheckOptions asked = options;
    asked.target = name;
    if (target.memory_planner.empty()) asked.memory_limit.clear();
    try {
      survey.targets.push_back(check_on(target, source, asked));
    } catch (const BadInput& fault) {
      survey.targets.push_back({.target = target.name, .notes = {unsuited.emplace_back(fault.what())}});
    }
    survey.targets.back().model = survey.model;
    if (on_result) on_result(survey.targets.back());
  }
  if (unsuited.size() == survey.targets.size()) bad_input("{}", unsuited.at(0));
  return survey;
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
