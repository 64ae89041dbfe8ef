#include "report/with_page.h"

#include "report/html.h"

namespace opfit {

CheckResult check_with_page(const CheckOptions& options, const std::string& page) {
  if (page.empty()) return check(options);
  check_report_path(page);
  CheckResult result = check(options);
  write_report(page, result);
  return result;
}

TargetSurvey survey_with_page(const CheckOptions& options, const std::string& page) {
  if (page.empty()) return check_all_targets(options);
  check_report_path(page);
  TargetSurvey survey = check_all_targets(options);
  write_report(page, survey);
  return survey;
}

Comparison compare_with_page(CompareOptions options, const std::string& page) {
  if (page.empty()) return compare(options);
  check_report_path(page);
  options.verify.every_layer = true;
  Comparison comparison = compare(options);
  write_report(page, comparison, options.model.empty() ? options.reference : options.model);
  return comparison;
}

ConvertResult convert_with_page(ConvertOptions options, const std::string& page) {
  if (page.empty()) return convert(options);
  check_report_path(page);
  options.verify.every_layer = true;
  const std::vector<LayerOutline> layers = outline(options.model);
  try {
    ConvertResult result = convert(options);
    write_report(page, result, layers);
    return result;
  } catch (const Error& error) {
    if (!error.layers.empty()) write_report(page, error, options.model, layers);
    throw;
  }
}

}  // namespace opfit
