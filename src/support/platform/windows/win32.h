#pragma once

#undef _WIN32_WINNT
#define _WIN32_WINNT 0x0A00  // Windows 10
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <memory>
#include <string>
#include <system_error>

// What the files of this folder share.
namespace opfit::win32 {

struct Closer {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, Closer>;

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

Handle own(HANDLE handle);  // null for either of the values that mean failure
Handle open(const std::wstring& path, DWORD access, DWORD sharing = kShareAll, DWORD creation = OPEN_EXISTING,
            DWORD flags = FILE_FLAG_BACKUP_SEMANTICS);  // that flag lets it open folders

int to_descriptor(Handle handle);  // which owns it from then on; -1 for null
HANDLE handle_of(int descriptor);

std::error_code error_of(DWORD code);  // with its message in UTF-8
std::error_code last_error();
[[noreturn]] void throw_last_error();

std::wstring widen(std::string_view text);  // from UTF-8
std::string narrow(std::wstring_view text);
std::string random_letters(size_t count);

// For the many calls that fill a buffer, and return the length of the text, or a larger number if it does not fit.
template <class Fill>
std::wstring filled_by(const Fill& fill) {
  for (std::wstring text(MAX_PATH, L'\0');; text.resize(2 * text.size())) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

}  // namespace opfit::win32
