#pragma once

#include <map>

#include "graph/model.h"
#include "opfit/common.h"

namespace opfit {

PortInfo describe(const Port& port);
ModelInfo describe(const Model& as_read, const std::string& path);
std::vector<NameCount> largest_first(const std::map<std::string, int64_t>& counts);

}  // namespace opfit
