#include "support/platform/windows/win32.h"

#include <io.h>

#include <random>

namespace opfit::win32 {
namespace {

// std::system_category() would give a message in the user's language, but not in UTF-8.
class Errors : public std::error_category {
 public:
  const char* name() const noexcept override { return "Windows"; }

  std::string message(int code) const override {
    constexpr DWORD kFlags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    std::wstring text(1024, L'\0');
    text.resize(FormatMessageW(kFlags, nullptr, code, 0, text.data(), static_cast<DWORD>(text.size()), nullptr));
    text.erase(text.find_last_not_of(L". \r\n") + 1);
    return text.empty() ? "error " + std::to_string(code) : narrow(text);
  }
};

const Errors kErrors;

}  // namespace

Handle own(HANDLE handle) { return Handle(handle == INVALID_HANDLE_VALUE ? nullptr : handle); }

Handle open(const std::wstring& path, DWORD access, DWORD sharing, DWORD creation, DWORD flags) {
  return own(CreateFileW(path.c_str(), access, sharing, nullptr, creation, flags, nullptr));
}

int to_descriptor(Handle handle) {
  return handle ? _open_osfhandle(reinterpret_cast<intptr_t>(handle.release()), 0) : -1;
}

HANDLE handle_of(int descriptor) { return reinterpret_cast<HANDLE>(_get_osfhandle(descriptor)); }

std::error_code error_of(DWORD code) { return {static_cast<int>(code), kErrors}; }

std::error_code last_error() { return error_of(GetLastError()); }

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

std::string random_letters(size_t count) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789";
  std::random_device random;
  std::string letters;
  while (letters.size() < count) letters += kLetters[random() % kLetters.size()];
  return letters;
}

}  // namespace opfit::win32
