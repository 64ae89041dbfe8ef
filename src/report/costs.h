#pragma once

#include "opfit/costs.h"
#include "report/json.h"

namespace opfit {

Json to_json(const LayerCost& layer);
Json to_json(const Costs& costs);

double total_work(const Costs& costs);        // in multiply-adds
std::string work_text(double multiply_adds);  // "4.35 G"

std::string memory_row(std::string_view label, const Costs& costs, std::optional<int64_t> limit = {});
std::string trips_row(const Costs& costs);
std::string layers_rows(const Costs& costs);  // the layers at the peak, and the costliest

}  // namespace opfit
