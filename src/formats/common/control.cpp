#include "formats/common/control.h"

#include <algorithm>

#include "ops/rules.h"

namespace opfit {

bool is_known_beforehand(const Shape& sizes, const Values& operands) {
  Shape available;
  for (const Value operand : operands) {
    for (const Dim size : operand.shape()) size.collect_symbols(available);
    if (operand.made_by<Dims>()) operand.producer()->op.collect_symbols(available);
  }
  Shape needed;
  for (const Dim size : sizes) size.collect_symbols(needed);
  return std::ranges::all_of(needed, [&](Dim symbol) { return std::ranges::count(available, symbol) > 0; });
}

Type with_new_symbols(Type type) {
  for (Dim& size : type.shape) {
    if (!size.is_known()) size = Dim::symbol();
  }
  return type;
}

Shape item_shape(Value stack) { return rules::part_of(stack.shape(), 1, stack.rank()); }

}  // namespace opfit
