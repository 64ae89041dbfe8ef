#include "target/lineage.h"

#include <algorithm>

#include "formats/op_schemas.h"

namespace opfit {
namespace {

constexpr size_t kMostAncestors = 64;

bool is_constant(Value x) { return x.is_constant() || (x.producer() && kind_of(*x.producer()) == OpKind::constant); }

void add_once(Data& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), Datum(name)) == names.end()) names.emplace_back(name);
}

}  // namespace

const Tensor* stored_values(Value x) {
  if (x.is_constant()) return &x.constant();
  const Attribute* values = is_constant(x) ? x.producer()->attributes.find("value") : nullptr;
  return values ? std::get_if<Tensor>(&values->value) : nullptr;
}

Data maker_of(Value x) {
  if (is_constant(x)) return {std::string("constant")};
  if (!x.producer()) return {std::string("input")};
  return x.producer()->is_core() ? Data{} : Data{x.producer()->type};
}

Data upstream_of(Value x) {
  constexpr size_t kSteps = 4;
  Data names;
  for (; x && x.producer() && names.size() < kSteps; x = x.producer()->optional_input(0)) {
    names.emplace_back(std::string(x.producer()->op_name()));
  }
  return names;
}

Data users_of(Value x) {
  Data names;
  for (const Node* user : x.users()) {
    if (!user->is_core()) add_once(names, user->type);
  }
  return names;
}

Data ancestors_of(Value x) {
  Data names;
  Values seen{x};
  for (size_t i = 0; i < seen.size(); ++i) {
    if (is_constant(seen[i])) continue;
    const Node* maker = seen[i].producer();
    if (!maker || i > kMostAncestors) {
      add_once(names, "input");
      break;
    }
    if (maker->is_core()) return {};
    add_once(names, maker->type);
    if (kind_of(*maker) == OpKind::shape) continue;
    for (const Value input : maker->inputs) {
      if (input && std::find(seen.begin(), seen.end(), input) == seen.end()) seen.push_back(input);
    }
  }
  return names;
}

bool comes_from_dynamic_input(Value x) {
  ValueSet seen;
  for (Values waiting{x}; !waiting.empty();) {
    const Value next = waiting.back();
    waiting.pop_back();
    if (!next || next.is_constant() || !seen.insert(next).second) continue;
    if (!next.producer()) return !next.type().is_static();
    waiting.insert(waiting.end(), next.producer()->inputs.rbegin(), next.producer()->inputs.rend());
  }
  return false;
}

}  // namespace opfit
