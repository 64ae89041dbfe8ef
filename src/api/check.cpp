#include "opfit/check.h"

#include <algorithm>

#include "advice/check.h"
#include "api/describe.h"
#include "api/errors.h"
#include "api/request.h"
#include "formats/formats.h"
#include "runtime/registry.h"
#include "support/platform/system.h"
#include "support/tasks.h"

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

Request request_for(const CheckOptions& options, Profile target, const Model& source) {
  const ConvertOptions flags = with_loader_paths(as_conversion(options, target));
  return parse_request(flags, std::move(target), source);
}

CheckResult check_on(const Request& request, const Model& source, PlainConversion& plain) {
  return check_model(request.flags.model, {source, request.target, request.command_for}, request.options, plain);
}

// A row of the survey. If the options do not suit its target, as 16 bits do not suit one that lacks them, it says why.
struct Row {
  std::string target;
  std::optional<Request> request;
  PlainConversion* plain = nullptr;
  std::optional<std::string> unsuited;
};

std::vector<Row> rows_for_all_targets(const CheckOptions& options, const Model& source) {
  std::vector<Row> rows;
  for (const std::string& name : built_in_profiles()) {
    if (name.find("-opset") != std::string::npos) continue;  // there is one for each opset, and they differ little
    Profile target = load_profile(name, runtime_names(), source.origin);
    CheckOptions asked = options;
    asked.target = name;
    if (target.memory_planner.empty()) asked.memory_limit.clear();
    Row& row = rows.emplace_back(Row{target.name});
    try {
      row.request = request_for(asked, std::move(target), source);
    } catch (const BadInput& fault) {
      row.unsuited = fault.what();
    }
  }
  return rows;
}

// Works on a copy of the source, since other threads read it too.
CheckResult check_row(Row& row, const Model& source) {
  try {
    if (row.request) return check_on(*row.request, copy_to_compile(source), *row.plain);
  } catch (const BadInput& fault) {
    row.unsuited = fault.what();
  }
  return {.target = row.target, .notes = {row.unsuited.value_or("")}};
}

// Each thread may hold a few copies of the weights, so a large model gets fewer.
int threads_for(const ModelInfo& model) {
  constexpr int64_t kMostParametersAtOnce = int64_t{1} << 27;
  return static_cast<int>(std::clamp<int64_t>(kMostParametersAtOnce / (model.parameters + 1), 1, usable_cores()));
}

}  // namespace

CheckResult check(const CheckOptions& options) try {
  if (options.target.empty()) bad_input("name a target with --target; `opfit targets` lists the built-in ones");
  const Model source = read_model(options.model);
  const Request request = request_for(options, load_profile(options.target, runtime_names(), source.origin), source);
  PlainConversion plain;
  plain.add_target(request.target, request.options);
  CheckResult result = check_on(request, source, plain);
  result.model = describe(source, options.model);
  return result;
} catch (...) {
  rethrow_as_error();
}

TargetSurvey check_all_targets(const CheckOptions& options,
                               const std::function<void(const CheckResult&)>& on_result) try {
  const Model source = read_model(options.model);
  std::vector<Row> rows = rows_for_all_targets(options, source);
  std::map<std::tuple<Dialect, int, std::string>, PlainConversion> conversions;
  for (Row& row : rows) {
    if (!row.request) continue;
    const Profile& target = row.request->target;
    const std::string owner = options.edit.loader.empty() ? "" : target.name;  // a loader's edits depend on the target
    row.plain = &conversions[{target.format, target.opset, owner}];
    row.plain->add_target(target, row.request->options);
  }

  TargetSurvey survey{describe(source, options.model), std::vector<CheckResult>(rows.size())};
  const auto check_one = [&](size_t i) { survey.targets[i] = check_row(rows[i], source); };
  run_tasks(rows.size(), threads_for(survey.model), check_one, [&](size_t i) {
    survey.targets[i].model = survey.model;
    if (on_result) on_result(survey.targets[i]);
  });
  if (std::ranges::all_of(rows, [](const Row& row) { return row.unsuited.has_value(); }))
    bad_input("{}", survey.targets.at(0).notes.at(0));
  return survey;
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
