#include "support/platform/isolated.h"

#include <cstring>
#include <thread>

#include "support/platform/native_files.h"
#include "support/platform/process.h"
#include "support/platform/system.h"
#include "support/platform/windows/isolated_child.h"
#include "support/platform/windows/programs.h"
#include "support/platform/windows/win32.h"

// Windows cannot copy a process. So opfit.exe is started with the work's name, and is sent a Request and the input. The
// reply is the result's size and the result.
namespace opfit {
namespace {

constexpr const char* kChildFlag = "--isolated-child";

struct Request {
  int64_t cpu_seconds;
  uint64_t input_size;
};

bool is_opfit_exe = false;

// The Python package has the program in a folder beside its extension module. Empty if there is none.
Path opfit_exe() {
  if (is_opfit_exe) return program_path();
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     reinterpret_cast<const wchar_t*>(&is_opfit_exe), &module);
  const Path file = win32::filled_by([&](wchar_t* text, DWORD size) { return GetModuleFileNameW(module, text, size); });
  return win32::find_program(file.parent_path() / "bin" / "opfit.exe");
}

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

[[noreturn]] void be_child(const IsolatedWork& work) try {
  SetErrorMode(SEM_NOGPFAULTERRORBOX);  // a crash is expected here, and must open no window
  SetUnhandledExceptionFilter([](EXCEPTION_POINTERS*) -> LONG { _exit(1); });
  Request request{};
  read_input(&request, sizeof request);
  std::vector<std::byte> input(request.input_size);
  read_input(input.data(), input.size());
  std::thread(exit_after, request.cpu_seconds).detach();
  const std::vector<uint8_t> result = work.run(input);
  const uint64_t size = result.size();
  native::write_all(1, std::as_bytes(std::span(&size, 1)));
  native::write_all(1, std::as_bytes(std::span(result)));
  _exit(0);
} catch (...) {
  _exit(1);
}

}  // namespace

void win32::serve_if_isolated_child() {
  is_opfit_exe = true;
  if (__argc != 3 || std::string_view(__argv[1]) != kChildFlag) return;
  for (const IsolatedWork* work = IsolatedWork::last; work != nullptr; work = work->previous) {
    if (work->name == __argv[2]) be_child(*work);
  }
}

std::optional<std::vector<uint8_t>> run_isolated(const IsolatedWork& work, Bytes input, int cpu_seconds) {
  constexpr double kSecondsPerCpuSecond = 30;  // for a child that waits, and uses no CPU
  const Path program = opfit_exe();
  if (program.empty()) return work.run(input);
  Child child({program.string(), kChildFlag, std::string(work.name)}, kSecondsPerCpuSecond * cpu_seconds);
  try {
    const Request request{cpu_seconds, input.size()};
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
