#pragma once

#include "opfit/compare.h"
#include "report/common.h"

namespace opfit {

std::string to_text(const Comparison& comparison);
Json to_json(const Comparison& comparison);

// Parts of that text, which the report of `convert` uses too.
std::string sides_rows(const Comparison& comparison);
std::string difference_rows(std::string_view label, const Comparison& comparison, bool is_loss = false);

}  // namespace opfit
