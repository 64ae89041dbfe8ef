#pragma once

#include <cstddef>
#include <functional>

namespace opfit {

// Calls `work` for each index below `count`, on up to `threads` threads. As each call returns, `done` gets its index,
// on the calling thread. If some calls throw, rethrows what the one with the lowest index threw, as a plain loop would.
// Interrupting the calling thread interrupts the others.
void run_tasks(size_t count, int threads, const std::function<void(size_t)>& work,
               const std::function<void(size_t)>& done);

}  // namespace opfit
