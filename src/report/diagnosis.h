#pragma once

#include "opfit/compare.h"
#include "report/common.h"

// What a comparison found inside the model.
namespace opfit {

std::string to_text(const LayerName& layer);  // Conv "stem", with no newline
std::string diagnosis_rows(const Comparison& comparison);
std::string layer_table(const Comparison& comparison);

Json to_json(const LayerName& layer);
Json to_json(const LayerError& error);
Json to_json(const BadLayer& bad);
Json to_json(const NonFiniteOrigin& origin);

}  // namespace opfit
