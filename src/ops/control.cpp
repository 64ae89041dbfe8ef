#include "ops/control.h"

#include "ops/define.h"

namespace opfit {
namespace {

void require_scalar(const Type& type, DType dtype, std::string_view role) {
  require(type.dtype == dtype && type.rank() == 0, "{} is {}, not a scalar of {}", role, type, dtype);
}

}  // namespace

const OpInfo If::info =
    define<If>({.name = "If", .category = OpCategory::special, .max_inputs = kAllInputs, .defines_symbols = true});

Types If::infer(const Types& in) const {
  require_scalar(in[0], DType::boolean, "the condition");
  return results;
}

const OpInfo Loop::info = define<Loop>({.name = "Loop",
                                        .category = OpCategory::special,
                                        .min_inputs = 2,
                                        .max_inputs = kAllInputs,
                                        .defines_symbols = true});

Types Loop::infer(const Types& in) const {
  require_scalar(in[0], DType::int64, "the number of trips");
  require_scalar(in[1], DType::boolean, "the condition");
  return results;
}

}  // namespace opfit
