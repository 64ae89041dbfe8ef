// One function for each of the API's. A report is a pair: its JSON and its text.

#include "binding.h"
#include "report/check.h"
#include "report/compare.h"
#include "report/convert.h"
#include "report/convert_failure.h"
#include "report/diagnosis.h"
#include "report/doctor.h"
#include "report/inspect.h"
#include "report/run.h"
#include "report/survey.h"
#include "report/with_page.h"

namespace opfit::binding {
namespace {

using Report = std::pair<std::string, std::string>;

template <class Result>
Report report_of(const Result& result) {
  return {to_json(result).dump(), to_text(result)};
}

// Also returns the error message, if verification failed and nothing was written.
std::pair<Report, std::string> call_convert(const ConvertOptions& options, const std::string& page) {
  ConvertResult result;
  call_api([&] { result = convert_with_page(options, page); });
  return {report_of(result), result.files.empty() ? failure_text(options, result) : ""};
}

Report call_check(const CheckOptions& options, const std::string& page) {
  Report report;
  call_api([&] {
    report =
        options.target.empty() ? report_of(survey_with_page(options, page)) : report_of(check_with_page(options, page));
  });
  return report;
}

Report call_compare(const CompareOptions& options, const std::string& page) {
  Comparison comparison;
  call_api([&] { comparison = compare_with_page(options, page); });
  Report report = report_of(comparison);
  if (options.verify.every_layer) report.second += layer_table(comparison);
  return report;
}

Report call_inspect(const InspectOptions& options) {
  Report report;
  call_api([&] { report = report_of(inspect(options)); });
  return report;
}

nb::list call_run(const RunOptions& options) {
  std::vector<Array> arrays;
  call_api([&] {
    for (RunOutput& output : run(options).outputs) arrays.push_back(std::move(output.array));
  });
  return to_numpy(std::move(arrays));
}

Report call_doctor() {
  Report report;
  call_api([&] { report = report_of(doctor()); });
  return report;
}

Report call_install(const std::string& name, bool has_agreed) {
  const auto consent = [&](const InstallPlan& plan) {
    if (has_agreed) return true;
    throw Error(Error::Cause::bad_input, to_text(plan) + "yes=True accepts the licence and installs");
  };
  Report report;
  call_api([&] { report = report_of(install({.name = name, .consent = consent})); });
  return report;
}

Report call_generate(const RunOptions& options) {
  Report report;
  call_api([&] { report = report_of(run(options)); });
  return report;
}

}  // namespace

void bind_commands(nb::module_& module) {
  module.def("convert", call_convert);
  module.def("check", call_check);
  module.def("compare", call_compare);
  module.def("doctor", call_doctor);
  module.def("install", call_install);
  module.def("generate", call_generate);
  module.def("inspect", call_inspect);
  module.def("run", call_run);
}

}  // namespace opfit::binding
