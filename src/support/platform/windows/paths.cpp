#include "support/platform/paths.h"

#include <algorithm>

#include "support/error.h"
#include "support/platform/windows/win32.h"
#include "support/words.h"

namespace opfit {
namespace {

// Also with an extension, as in nul.onnx.
bool names_a_device(std::string_view name) {
  const std::string stem = lowercase(trimmed(name.substr(0, name.find('.'))));
  if (stem.starts_with("com") || stem.starts_with("lpt")) {
    const std::string number = stem.substr(3);
    return (number.size() == 1 && parse_integer(number)) || number == "\u00B9" || number == "\u00B2" ||
           number == "\u00B3";
  }
  return stem == "con" || stem == "prn" || stem == "aux" || stem == "nul" || stem == "conin$" || stem == "conout$";
}

// Empty if the file cannot be opened.
Path final_path(const Path& path) {
  const win32::Handle file = win32::open(path, 0);
  if (!file) return {};
  const std::wstring name =
      win32::filled_by([&](wchar_t* text, DWORD size) { return GetFinalPathNameByHandleW(file.get(), text, size, 0); });
  if (name.starts_with(LR"(\\?\UNC\)")) return L'\\' + name.substr(7);
  return name.starts_with(LR"(\\?\)") ? name.substr(4) : name;
}

}  // namespace

Path absolute_path(const Path& path) {
  const std::wstring full =
      win32::filled_by([&](wchar_t* text, DWORD size) { return GetFullPathNameW(path.c_str(), size, text, nullptr); });
  if (full.empty()) throw std::filesystem::filesystem_error("absolute_path", path, win32::last_error());
  return full;
}

Path normal_path(const Path& path) { return absolute_path(path); }  // Windows has removed the dots

Path real_path(const Path& path) {
  const Path full = absolute_path(path);
  if (Path real = final_path(full); !real.empty()) return real;
  return full.has_relative_path() ? real_path(full.parent_path()) / full.filename() : full;
}

std::vector<Path> entries_of(const Path& folder, std::error_code& error) {
  std::vector<Path> entries;
  WIN32_FIND_DATAW found{};
  const HANDLE search = FindFirstFileW((folder / L"*").c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) {
    if (GetLastError() != ERROR_FILE_NOT_FOUND) error = win32::last_error();  // that means an empty drive
    return entries;
  }
  for (bool has_more = true; has_more; has_more = FindNextFileW(search, &found)) {
    const std::wstring_view name = found.cFileName;
    if (name != L"." && name != L"..") entries.push_back(folder / name);
  }
  if (GetLastError() != ERROR_NO_MORE_FILES) error = win32::last_error();
  FindClose(search);
  return entries;
}

void remove_tree(const Path& path, std::error_code& error) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES) return;
  const bool is_folder = attributes & FILE_ATTRIBUTE_DIRECTORY;
  if (is_folder && !(attributes & FILE_ATTRIBUTE_REPARSE_POINT)) {
    for (const Path& entry : entries_of(path, error)) remove_tree(entry, error);
  }
  if (!(is_folder ? RemoveDirectoryW(path.c_str()) : DeleteFileW(path.c_str())) && !error) error = win32::last_error();
}

// The short name, as in PROGRA~1, serves where the code page lacks a letter.
std::string name_for_c_library(const Path& file) {
  if (GetACP() == CP_UTF8) return file.string();
  const std::wstring short_name =
      win32::filled_by([&](wchar_t* text, DWORD size) { return GetShortPathNameW(file.c_str(), text, size); });
  for (const std::wstring& name : {file.native(), short_name}) {
    std::string bytes(4 * name.size() + 1, '\0');
    BOOL lacks_letter = FALSE;
    WideCharToMultiByte(CP_ACP, WC_NO_BEST_FIT_CHARS, name.c_str(), -1, bytes.data(), static_cast<int>(bytes.size()),
                        nullptr, &lacks_letter);
    if (!lacks_letter && !name.empty()) return bytes.c_str();
  }
  bad_input("cannot open {} from Python, whose code page lacks letters of that path; the opfit command can",
            file.string());
}

// A colon would name a stream inside another file. A last dot or space would be dropped.
bool is_valid_file_name(const Path& name) {
  const std::string text = name.string();
  const auto is_reserved = [](char letter) {
    return static_cast<unsigned char>(letter) < ' ' || std::string_view("<>:\"|?*").find(letter) != std::string::npos;
  };
  const bool has_dropped_end = text != "." && (text.ends_with('.') || text.ends_with(' '));
  return std::ranges::none_of(text, is_reserved) && !has_dropped_end && !names_a_device(text);
}

}  // namespace opfit
