#pragma once

#include "formats/common/memory_planner.h"

namespace opfit::tflite {

const std::vector<MemoryPlanner>& memory_planners();

MemoryPlan plan_micro_arena(const MemoryQuestion& question);
MemoryPlan plan_ethos_u55(const MemoryQuestion& question);
MemoryPlan plan_ethos_u85(const MemoryQuestion& question);

}  // namespace opfit::tflite
