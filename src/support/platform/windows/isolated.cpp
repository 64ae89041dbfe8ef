#include "support/platform/isolated.h"

#include <cstring>
#include <thread>

#include "support/platform/native_files.h"
#include "support/platform/process.h"
#include "support/platform/system.h"
#include "support/platform/windows/isolated_child.h"
#include "support/platform/windows/win32.h"

// Windows cannot copy a process. So the program starts itself again, and sends a Request and the input. The reply is
// the result's size and the result.
namespace opfit {
namespace {

constexpr const char* kChildFlag = "--isolated-child";

struct Request {
  intptr_t work;  // counted from a fixed function, since the program may be loaded at another address
  int64_t cpu_seconds;
  uint64_t input_size;
};

bool can_start_itself = false;  // a program that only links the library does not know the flag

intptr_t origin() { return reinterpret_cast<intptr_t>(&run_isolated); }

void read_input(void* destination, size_t size) {
  auto* place = static_cast<char*>(destination);
  for (DWORD count = 0; size > 0; place += count, size -= count) {
    if (!ReadFile(GetStdHandle(STD_INPUT_HANDLE), place, std::min<size_t>(size, 1 << 20), &count, nullptr) ||
        count == 0)
      _exit(1);
  }
}

void exit_after(int64_t cpu_seconds) {
  constexpr int64_t kTicksPerSecond = 10'000'000;
  for (FILETIME ignored, user;; Sleep(100)) {
    GetProcessTimes(GetCurrentProcess(), &ignored, &ignored, &ignored, &user);
    if ((int64_t{user.dwHighDateTime} << 32 | user.dwLowDateTime) > cpu_seconds * kTicksPerSecond) _exit(1);
  }
}

[[noreturn]] void be_child() try {
  SetErrorMode(SEM_NOGPFAULTERRORBOX);  // a crash is expected here, and must open no window
  SetUnhandledExceptionFilter([](EXCEPTION_POINTERS*) -> LONG { _exit(1); });
  Request request{};
  read_input(&request, sizeof request);
  std::vector<std::byte> input(request.input_size);
  read_input(input.data(), input.size());
  std::thread(exit_after, request.cpu_seconds).detach();
  const std::vector<uint8_t> result = reinterpret_cast<IsolatedWork>(origin() + request.work)(input);
  const uint64_t size = result.size();
  native::write_all(1, std::as_bytes(std::span(&size, 1)));
  native::write_all(1, std::as_bytes(std::span(result)));
  _exit(0);
} catch (...) {
  _exit(1);
}

}  // namespace

void win32::serve_if_isolated_child() {
  if (__argc == 2 && std::string_view(__argv[1]) == kChildFlag) be_child();
  can_start_itself = true;
}

std::optional<std::vector<uint8_t>> run_isolated(IsolatedWork work, Bytes input, int cpu_seconds) {
  constexpr double kSecondsPerCpuSecond = 30;  // for a child that waits, and uses no CPU
  if (!can_start_itself) return work(input);
  Child child({program_path().string(), kChildFlag}, kSecondsPerCpuSecond * cpu_seconds);
  try {
    const Request request{reinterpret_cast<intptr_t>(work) - origin(), cpu_seconds, input.size()};
    child.write({reinterpret_cast<const char*>(&request), sizeof request});
    child.write({reinterpret_cast<const char*>(input.data()), input.size()});
    uint64_t size = 0;
    std::memcpy(&size, child.read(sizeof size).data(), sizeof size);
    const std::string result = child.read(size);
    return std::vector<uint8_t>(result.begin(), result.end());
  } catch (const ChildFailure&) {
    return std::nullopt;
  }
}

}  // namespace opfit
