#include <io.h>

#include <algorithm>
#include <mutex>

#include "support/interrupt.h"
#include "support/platform/native_files.h"
#include "support/platform/paths.h"
#include "support/platform/windows/win32.h"
// After windows.h:
#include <aclapi.h>

namespace opfit::native {
namespace {

constexpr size_t kMostAtOnce = size_t{1} << 24;  // network drives refuse much more
constexpr size_t kLongestFolder = MAX_PATH - 13;

// Unless long paths are turned on in the system's settings, Windows says of one that it was not found.
std::error_code failure_at(const Path& path) {
  const DWORD code = GetLastError();
  const bool is_too_long = code == ERROR_PATH_NOT_FOUND && absolute_path(path).native().size() > kLongestFolder;
  return win32::error_of(is_too_long ? ERROR_FILENAME_EXCED_RANGE : code);
}

// A virus scanner or the indexer may hold a new file open for a moment.
template <class Call>
bool with_patience(const Call& call) {
  constexpr DWORD kLongestPause = 512;  // milliseconds; about a second in all
  for (DWORD pause = 1; !call(); pause *= 2) {
    const DWORD code = GetLastError();
    if (pause > kLongestPause || (code != ERROR_SHARING_VIOLATION && code != ERROR_ACCESS_DENIED)) return false;
    Sleep(pause);
  }
  return true;
}

bool is_in_use(const Path& path) { return !win32::open(path, DELETE, 0) && GetLastError() == ERROR_SHARING_VIOLATION; }

bool try_to_remove(const Path& folder) {
  std::error_code error;
  remove_tree(folder, error);
  return !error;
}

// Folders with a file that was still mapped here, or open in a runtime, which keeps Windows from removing it.
class Leftovers {
 public:
  ~Leftovers() {
    for (DWORD pause = 1; pause < 1000 && !folders_.empty(); pause *= 2) {
      Sleep(pause);
      std::erase_if(folders_, try_to_remove);
    }
  }

  void remove(const Path& folder) {
    const std::lock_guard lock(mutex_);
    folders_.push_back(folder);
    std::erase_if(folders_, try_to_remove);
  }

 private:
  std::mutex mutex_;
  std::vector<Path> folders_;
};

Leftovers leftovers;

}  // namespace

Mapping map_file(const Path& path, std::error_code& error) {
  const win32::Handle file = win32::open(path, GENERIC_READ);
  LARGE_INTEGER size{};
  if (!file || !GetFileSizeEx(file.get(), &size)) error = failure_at(path);
  if (size.QuadPart == 0) return {};
  const win32::Handle section(CreateFileMappingW(file.get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
  const void* const start = section ? MapViewOfFile(section.get(), FILE_MAP_READ, 0, 0, size.QuadPart) : nullptr;
  if (start != nullptr) return {{start, UnmapViewOfFile}, static_cast<size_t>(size.QuadPart)};
  error = win32::last_error();
  return {};
}

int create_file(const Path& path, std::error_code& error) {
  win32::Handle file = win32::open(path, GENERIC_WRITE, win32::kShareAll, CREATE_NEW, FILE_ATTRIBUTE_NORMAL);
  if (!file) error = failure_at(path);
  return win32::to_descriptor(std::move(file));
}

std::error_code write_all(int descriptor, Bytes bytes) {
  for (DWORD written = 0; !bytes.empty(); bytes = bytes.subspan(written)) {
    const auto size = static_cast<DWORD>(std::min(bytes.size(), kMostAtOnce));
    if (!WriteFile(win32::handle_of(descriptor), bytes.data(), size, &written, nullptr)) return win32::last_error();
  }
  return {};
}

std::error_code close_file(int descriptor) { return {_close(descriptor) == 0 ? 0 : errno, std::generic_category()}; }

std::error_code sync(const Path& path) {
  win32::Handle file;
  if (!with_patience([&] { return (file = win32::open(path, GENERIC_WRITE)) != nullptr; })) return failure_at(path);
  const bool is_done =
      FlushFileBuffers(file.get()) || GetLastError() == ERROR_INVALID_FUNCTION || GetLastError() == ERROR_NOT_SUPPORTED;
  return is_done ? std::error_code() : win32::last_error();
}

std::error_code rename(const Path& from, const Path& to) {
  constexpr DWORD kFlags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
  if (with_patience([&] { return MoveFileExW(from.c_str(), to.c_str(), kFlags); })) return {};
  const std::error_code error = failure_at(to);
  return is_in_use(to) ? win32::error_of(ERROR_SHARING_VIOLATION) : error;  // clearer than "Access is denied"
}

void copy_permissions(const Path& from, const Path& to) {
  std::error_code ignored;
  ACL* list = nullptr;
  PSECURITY_DESCRIPTOR old = nullptr;
  if (!std::filesystem::is_regular_file(from, ignored) ||
      GetNamedSecurityInfoW(from.c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr, &list, nullptr,
                            &old) != ERROR_SUCCESS) {
    return;
  }
  SECURITY_DESCRIPTOR_CONTROL control = 0;
  DWORD revision = 0;
  GetSecurityDescriptorControl(old, &control, &revision);
  const DWORD inheritance =
      control & SE_DACL_PROTECTED ? PROTECTED_DACL_SECURITY_INFORMATION : UNPROTECTED_DACL_SECURITY_INFORMATION;
  std::wstring name = to;
  SetNamedSecurityInfoW(name.data(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION | inheritance, nullptr, nullptr, list,
                        nullptr);  // fails only where files have no such lists
  LocalFree(old);
}

Path make_unique_folder(const Path& parent, std::string_view prefix, std::error_code& error) {
  for (;;) {
    Path folder = parent / (std::string(prefix) + win32::random_letters(6));
    if (!CreateDirectoryW(folder.c_str(), nullptr)) {
      if (GetLastError() == ERROR_ALREADY_EXISTS) continue;
      error = failure_at(folder);
    } else if (prefix.starts_with('.')) {
      SetFileAttributesW(folder.c_str(), FILE_ATTRIBUTE_HIDDEN);
    }
    return folder;
  }
}

void remove_folder(const Path& folder) { leftovers.remove(folder); }

// Windows cannot lock a folder, so the writers share a mutex that is named after it.
Guard lock_folder(const Path& folder) {
  const std::wstring name = L"opfit-folder-" + std::to_wstring(std::filesystem::hash_value(real_path(folder)));
  win32::Handle mutex(CreateMutexW(nullptr, FALSE, name.c_str()));
  if (!mutex) return nullptr;
  while (WaitForSingleObject(mutex.get(), 10) == WAIT_TIMEOUT) check_interrupt();
  return {mutex.release(), [](HANDLE held) {
            ReleaseMutex(held);
            CloseHandle(held);
          }};
}

}  // namespace opfit::native
