#include "support/platform/launcher.h"

#include <thread>

namespace opfit {

void Process::set_time_limit(double seconds) {
  seconds_ = seconds;
  start_ = std::chrono::steady_clock::now();
}

bool Process::is_overdue() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count() > seconds_;
}

bool Process::wait(void (*meanwhile)()) const {
  while (!has_exited()) {
    if (is_overdue()) return false;
    if (meanwhile != nullptr) meanwhile();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

std::string OutputLog::tail(size_t most_bytes) const {
  if (std::fseek(file_.get(), -static_cast<int32_t>(most_bytes), SEEK_END) != 0) std::fseek(file_.get(), 0, SEEK_SET);
  std::string text;
  for (int letter = 0; text.size() < most_bytes && (letter = std::getc(file_.get())) != EOF;) {
    if (letter == '\n' && text.ends_with('\r')) text.pop_back();
    text += static_cast<char>(letter);
  }
  return text;
}

}  // namespace opfit
