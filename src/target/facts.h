#pragma once

#include "formats/common/op_schema.h"
#include "target/aspect.h"

// The keys that a profile may use in every format, besides the attribute names. docs/profiles.md lists them.
namespace opfit {

using FactForm = FormatFact::Form;

struct Fact {
  std::string_view name;
  FactForm form;
  Data (*of)(const Aspect& layer_or_tensor);  // empty where the fact does not apply, or a size is not known
};

// Each gives null if there is no such fact.
const Fact* find_fact(const std::vector<Fact>& facts, std::string_view name);
const Fact* find_layer_fact(std::string_view name, Dialect dialect, AxisNaming naming);
const Fact* find_tensor_fact(std::string_view name);

Strings layer_fact_names(Dialect dialect, AxisNaming naming);  // with the format's own facts

}  // namespace opfit
