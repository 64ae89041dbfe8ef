#pragma once

#include "opfit/run.h"
#include "report/common.h"

namespace opfit {

std::string to_text(const RunResult& result);
std::string generation_summary(const RunResult& result);  // to_text() gives only the generated text
Json to_json(const RunResult& result);

}  // namespace opfit
