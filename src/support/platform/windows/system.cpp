#include "support/platform/system.h"

#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <bit>

#include "support/interrupt.h"
#include "support/platform/windows/win32.h"

namespace opfit {
namespace {

// isatty() would also say yes to NUL.
bool is_console(DWORD stream) {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(stream), &mode);
}

}  // namespace

std::string_view system_name() { return "Windows"; }

Path program_path() {
  return win32::filled_by([](wchar_t* text, DWORD size) { return GetModuleFileNameW(nullptr, text, size); });
}

int usable_cores() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  return allowed != 0 ? std::popcount(allowed) : static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

bool is_stderr_a_terminal() { return is_console(STD_ERROR_HANDLE); }

bool is_stdin_a_terminal() { return is_console(STD_INPUT_HANDLE); }

// A console gets UTF-16, whatever its code page. A file or a pipe gets the bytes as they are.
void write_text(std::FILE* stream, std::string_view text) {
  const HANDLE console = win32::handle_of(_fileno(stream));
  DWORD mode = 0;
  if (!GetConsoleMode(console, &mode)) {
    _setmode(_fileno(stream), _O_BINARY);
    std::fwrite(text.data(), 1, text.size(), stream);
    return;
  }
  SetConsoleMode(console, mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  const std::wstring wide = win32::widen(text);
  DWORD written = 0;
  WriteConsoleW(console, wide.data(), static_cast<DWORD>(wide.size()), &written, nullptr);
  SetConsoleMode(console, mode);
}

// Ctrl-C ends the read.
std::string read_typed_line() {
  std::wstring line(1024, L'\0');
  DWORD size = 0;
  ReadConsoleW(GetStdHandle(STD_INPUT_HANDLE), line.data(), static_cast<DWORD>(line.size()), &size, nullptr);
  line.resize(size);
  check_interrupt();
  return win32::narrow(line.substr(0, line.find_first_of(L"\r\n")));
}

Path user_data_folder() { return environment_variable("LOCALAPPDATA"); }

std::string environment_variable(const char* name) {
  const std::wstring wide = win32::widen(name);
  return win32::narrow(
      win32::filled_by([&](wchar_t* text, DWORD size) { return GetEnvironmentVariableW(wide.c_str(), text, size); }));
}

void set_environment(const char* name, const std::string& value) {
  _wputenv_s(win32::widen(name).c_str(), win32::widen(value).c_str());
}

void prepend_to_search_path(const char* name, const Path& folder) {
  const std::string others = environment_variable(name);
  set_environment(name, others.empty() ? folder.string() : folder.string() + ";" + others);
}

void prefer_huge_pages(void*, size_t) {}  // they need a privilege that users do not have

}  // namespace opfit
