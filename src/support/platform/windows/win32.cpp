#include "support/platform/windows/win32.h"

#include <io.h>

#include <random>

namespace opfit::win32 {

Handle own(HANDLE handle) { return Handle(handle == INVALID_HANDLE_VALUE ? nullptr : handle); }

Handle open(const std::wstring& path, DWORD access, DWORD sharing, DWORD creation, DWORD flags) {
  return own(CreateFileW(path.c_str(), access, sharing, nullptr, creation, flags, nullptr));
}

int to_descriptor(Handle handle) {
  return handle ? _open_osfhandle(reinterpret_cast<intptr_t>(handle.release()), 0) : -1;
}

HANDLE handle_of(int descriptor) { return reinterpret_cast<HANDLE>(_get_osfhandle(descriptor)); }

std::error_code last_error() { return {static_cast<int>(GetLastError()), std::system_category()}; }

void throw_last_error() { throw std::system_error(last_error()); }

std::wstring widen(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  const auto size = static_cast<int>(text.size());
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string narrow(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), bytes.data(),
                                   static_cast<int>(bytes.size()), nullptr, nullptr));
  return bytes;
}

std::wstring environment_variable(const wchar_t* name) {
  return filled_by([&](wchar_t* text, DWORD size) { return GetEnvironmentVariableW(name, text, size); });
}

std::string random_letters(size_t count) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789";
  std::random_device random;
  std::string letters;
  while (letters.size() < count) letters += kLetters[random() % kLetters.size()];
  return letters;
}

}  // namespace opfit::win32
