#pragma once

#include <functional>

namespace opfit {

// For main(). On Ctrl-C, SIGTERM or SIGHUP, poll_interrupt() throws, so that `work` removes its unfinished files. The
// signal then ends the program.
int run_interruptibly(const std::function<int()>& work);

}  // namespace opfit
