#pragma once

#include "graph/graph.h"

namespace opfit {

// Throws BadInput, saying that the model has no `what` of this name, and suggesting the closest of the `known` names.
[[noreturn]] void no_such_name(std::string_view what, std::string_view name, const Strings& known);

// Whether `extras`, of a value or a port, lists `name` as an alias.
bool has_further_name(const Attributes& extras, std::string_view name);

// The first port with this name or, failing that, with it as an alias; null if there is none.
const Port* find_port(const std::vector<Port>& ports, std::string_view name);

}  // namespace opfit
