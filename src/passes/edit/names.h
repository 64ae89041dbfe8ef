#pragma once

#include "graph/graph.h"

namespace opfit {

// BadInput: the model has no `what` of this name, and these of the `known` names are the nearest.
[[noreturn]] void no_such_name(std::string_view what, std::string_view name, const Strings& known);

// Whether a value or a port with these extras also goes by `name`.
bool has_further_name(const Attributes& extras, std::string_view name);

// The first port with this name or, failing that, with it as a further name; null if there is none.
const Port* find_port(const std::vector<Port>& ports, std::string_view name);

}  // namespace opfit
