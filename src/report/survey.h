#pragma once

#include "opfit/check.h"
#include "report/json.h"

namespace opfit {

using TableRow = std::vector<std::string>;

std::vector<TableRow> table_of(const TargetSurvey& survey);  // the titles, and then a row for each target
std::string headline_of(const TargetSurvey& survey);
std::string to_text(const TargetSurvey& survey);
Json to_json(const TargetSurvey& survey);

}  // namespace opfit
