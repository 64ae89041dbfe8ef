#include "support/platform/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "support/interrupt.h"

namespace opfit {
namespace {

constexpr unsigned kSecondsToUnwind = 10;

std::atomic<int> received = 0;

// A second signal, or the alarm, ends work that does not stop by itself.
void ask_to_stop(int number) {
  received = number;
  std::signal(number, SIG_DFL);
  alarm(kSecondsToUnwind);
}

}  // namespace

int run_interruptibly(const std::function<int()>& work) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, ask_to_stop) == SIG_IGN) std::signal(number, SIG_IGN);  // as under nohup
  }
  set_interrupt_test([] { return received != 0; });
  const int status = work();
  if (received != 0) std::raise(received);
  return status;
}

}  // namespace opfit
