#pragma once

#include "opfit/reduce.h"
#include "report/common.h"

namespace opfit {

std::string to_text(const ReduceResult& result);
Json to_json(const ReduceResult& result);

}  // namespace opfit
