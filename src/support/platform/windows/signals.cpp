#include "support/platform/signals.h"

#include <atomic>
#include <mutex>

#include "support/interrupt.h"
#include "support/platform/native_files.h"
#include "support/platform/windows/isolated_child.h"
#include "support/platform/windows/win32.h"

namespace opfit {
namespace {

constexpr DWORD kMillisecondsToUnwind = 10'000;

std::atomic<bool> received = false;
std::mutex must_not_end;

// Runs on a thread of its own, for Ctrl-C, Ctrl-Break and a console that is closed. A second one, or the end of the
// wait, ends work that does not stop by itself.
BOOL WINAPI ask_to_stop(DWORD) {
  if (!received.exchange(true)) Sleep(kMillisecondsToUnwind);
  must_not_end.lock();
  TerminateProcess(GetCurrentProcess(), STATUS_CONTROL_C_EXIT);
  return TRUE;
}

}  // namespace

native::Guard native::hold_signals() { return std::make_shared<std::lock_guard<std::mutex>>(must_not_end); }

int run_interruptibly(const std::function<int()>& work) {
  win32::serve_if_isolated_child();
  SetConsoleCtrlHandler(ask_to_stop, TRUE);
  set_interrupt_test([] { return received.load(); });
  const int status = work();
  return received ? static_cast<int>(STATUS_CONTROL_C_EXIT) : status;
}

}  // namespace opfit
