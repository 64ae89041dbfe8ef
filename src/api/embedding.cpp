#include "opfit/embedding.h"

#include "runtime/python.h"
#include "support/interrupt.h"

namespace opfit {

Cancellation::Cancellation(std::function<bool()> wants_to_stop)
    : outer_(set_interrupt_test(std::move(wants_to_stop))) {}

Cancellation::~Cancellation() { set_interrupt_test(std::move(outer_)); }

std::string python() { return find_python(); }

void set_python(const std::string& program) { prefer_python(program); }

}  // namespace opfit
