#pragma once

#include "opfit/run.h"
#include "report/common.h"

namespace opfit {

std::string to_text(const RunResult& result);
Json to_json(const RunResult& result);

}  // namespace opfit
