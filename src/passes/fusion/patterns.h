#pragma once

#include "passes/rules.h"

// Each is tried on the last node of its pattern. Of those for one op, the earlier is preferred.
namespace opfit {

Rules attention_patterns();
Rules regrouping_patterns();  // for what attention_patterns() leave
Rules rotary_patterns();

}  // namespace opfit
