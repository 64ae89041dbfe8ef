#pragma once

#include "opfit/inspect.h"
#include "report/common.h"

namespace opfit {

std::string to_text(const InspectResult& result);
Json to_json(const InspectResult& result);

}  // namespace opfit
