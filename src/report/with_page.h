#pragma once

#include "opfit/check.h"

// The commands that take --report. Each calls the API, and then writes an HTML page unless `page` is empty.
namespace opfit {

CheckResult check_with_page(const CheckOptions& options, const std::string& page);
TargetSurvey survey_with_page(const CheckOptions& options, const std::string& page);
Comparison compare_with_page(CompareOptions options, const std::string& page);
ConvertResult convert_with_page(ConvertOptions options, const std::string& page);  // for blocked layers too

}  // namespace opfit
