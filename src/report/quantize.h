#pragma once

#include "opfit/quantize.h"
#include "report/common.h"

namespace opfit {

std::string to_text(const QuantizationReport& report);
Json to_json(const QuantizationReport& report);
Json to_json(const NoiseLevel& level);

std::string progress_bar(const std::string& stage, size_t done, size_t total);  // redraws its line; the last clears it

}  // namespace opfit
