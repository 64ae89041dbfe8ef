#pragma once

#include <functional>

namespace opfit::cli {

// Ctrl-C, SIGTERM and SIGHUP unwind `work`, so that it removes its unfinished files, and then end the program.
int run_interruptibly(const std::function<int()>& work);

}  // namespace opfit::cli
