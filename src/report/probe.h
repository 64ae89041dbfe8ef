#pragma once

#include "opfit/probe.h"
#include "report/common.h"

namespace opfit {

std::string to_text(const ProbeResult& result);
Json to_json(const ProbeResult& result);

}  // namespace opfit
