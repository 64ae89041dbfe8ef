#include "support/platform/channel.h"

#include <io.h>

#include <utility>

#include "support/interrupt.h"
#include "support/platform/launcher.h"
#include "support/platform/windows/win32.h"

namespace opfit {
namespace {

constexpr DWORD kCapacity = 1 << 20;

// A named pipe, since only those can be waited for with a time limit.
struct Pipe {
  Pipe(DWORD our_direction, DWORD their_access) {
    const std::wstring name = LR"(\\.\pipe\opfit-)" + win32::widen(win32::random_letters(16));
    ours =
        win32::own(CreateNamedPipeW(name.c_str(), our_direction | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
                                    PIPE_REJECT_REMOTE_CLIENTS, 1, kCapacity, kCapacity, 0, nullptr));
    if (ours) theirs = win32::to_descriptor(win32::open(name, their_access, 0, OPEN_EXISTING, 0));
    if (theirs < 0) win32::throw_last_error();
  }
  ~Pipe() { close_theirs(); }

  void close_theirs() {
    if (theirs >= 0) _close(std::exchange(theirs, -1));
  }

  win32::Handle ours;
  int theirs = -1;
};

// One read or write. The system uses its buffer until it has ended, so the destructor waits for that.
class Transfer {
 public:
  explicit Transfer(HANDLE pipe) : pipe_(pipe) {}
  ~Transfer() {
    if (!is_pending_) return;
    CancelIoEx(pipe_, &state_);
    finish();
  }

  OVERLAPPED* state() { return &state_; }

  // Takes what ReadFile or WriteFile returned.
  size_t wait(BOOL is_done, const Process& child) {
    is_pending_ = is_done || GetLastError() == ERROR_IO_PENDING;
    while (is_pending_) {
      poll_interrupt();
      if (child.is_overdue()) return 0;
      if (WaitForSingleObject(event_.get(), 100) != WAIT_TIMEOUT) return finish();
    }
    return 0;
  }

  bool has_failed() const { return has_failed_; }

 private:
  size_t finish() {
    DWORD count = 0;
    has_failed_ = !GetOverlappedResult(pipe_, &state_, &count, TRUE);
    is_pending_ = false;
    return has_failed_ ? 0 : count;
  }

  HANDLE pipe_;
  win32::Handle event_{CreateEventW(nullptr, TRUE, FALSE, nullptr)};
  OVERLAPPED state_{.hEvent = event_.get()};
  bool is_pending_ = false;
  bool has_failed_ = true;
};

DWORD at_once(size_t size) { return static_cast<DWORD>(std::min<size_t>(size, kCapacity)); }

}  // namespace

struct Channel::Ends {
  Pipe input{PIPE_ACCESS_OUTBOUND, GENERIC_READ | FILE_WRITE_ATTRIBUTES};
  Pipe output{PIPE_ACCESS_INBOUND, GENERIC_WRITE | FILE_READ_ATTRIBUTES};
};

Channel::Channel() : ends_(std::make_unique<Ends>()) {}

Channel::~Channel() = default;

int Channel::their_input() const { return ends_->input.theirs; }

int Channel::their_output() const { return ends_->output.theirs; }

void Channel::close_theirs() {
  ends_->input.close_theirs();
  ends_->output.close_theirs();
}

size_t Channel::send(std::string_view bytes, const Process& child) {
  const HANDLE pipe = ends_->input.ours.get();
  Transfer transfer(pipe);
  return transfer.wait(WriteFile(pipe, bytes.data(), at_once(bytes.size()), nullptr, transfer.state()), child);
}

size_t Channel::receive(std::span<char> buffer, const Process& child) {
  const HANDLE pipe = ends_->output.ours.get();
  for (;;) {  // where the child writes no bytes, a read may succeed with none
    Transfer transfer(pipe);
    const size_t count =
        transfer.wait(ReadFile(pipe, buffer.data(), at_once(buffer.size()), nullptr, transfer.state()), child);
    if (count > 0 || transfer.has_failed()) return count;
  }
}

void Channel::shut_down() {
  ends_->input.ours.reset();
  ends_->output.ours.reset();
}

}  // namespace opfit
