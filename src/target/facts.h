#pragma once

#include "target/aspect.h"

// The words that a profile may use besides a format's own attribute names. docs/profiles.md lists them.
namespace opfit {

enum class FactForm : uint8_t { single, list, flag };

// `of` gives nothing where the fact does not apply, or a size is not known.
template <class Of>
struct Fact {
  std::string_view name;
  FactForm form;
  Data (*of)(Of);
};

const std::vector<Fact<const Node&>>& layer_facts();
const std::vector<Fact<Value>>& tensor_facts();
Strings layer_fact_names(Dialect dialect);  // of those that can say something of that format's layers

// The names of an op's inputs, in order; empty for an op whose inputs go only by number.
Strings operand_names(Dialect dialect, std::string_view op);

}  // namespace opfit
