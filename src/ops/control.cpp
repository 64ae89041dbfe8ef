#include "ops/control.h"

#include "ops/define.h"

namespace opfit {
namespace {

void require_scalar(const Type& type, Kind kind, std::string_view role) {
  require(type.kind == kind && type.rank() == 0, "{} is {}, not a scalar of {}", role, type, kind);
}

}  // namespace

const OpInfo If::info =
    define<If>({.name = "If", .nature = Nature::special, .max_inputs = kAllInputs, .defines_symbols = true});

Types If::infer(const Types& in) const {
  require_scalar(in[0], Kind::boolean, "the condition");
  return results;
}

const OpInfo Loop::info = define<Loop>(
    {.name = "Loop", .nature = Nature::special, .min_inputs = 2, .max_inputs = kAllInputs, .defines_symbols = true});

Types Loop::infer(const Types& in) const {
  require_scalar(in[0], Kind::int64, "the number of trips");
  require_scalar(in[1], Kind::boolean, "the condition");
  return results;
}

}  // namespace opfit
