#pragma once

#include "graph/model.h"
#include "opfit/common.h"

namespace opfit {

PortInfo describe(const Port& port);
ModelInfo describe(const Model& as_read, const std::string& path);

}  // namespace opfit
