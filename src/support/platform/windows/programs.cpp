#include "support/platform/windows/programs.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "support/platform/paths.h"
#include "support/platform/system.h"
#include "support/platform/windows/win32.h"
#include "support/words.h"
// After windows.h:
#include <tlhelp32.h>
#include <winioctl.h>

namespace opfit {
namespace {

constexpr std::array kExtensions{".exe", ".com", ".bat", ".cmd"};

// Unlike std::filesystem, this also sees the aliases of the Microsoft Store's programs.
bool is_file(const Path& path) { return (GetFileAttributesW(path.c_str()) & FILE_ATTRIBUTE_DIRECTORY) == 0; }

// Windows comes with a python.exe that only offers to install Python. It is an alias of the Store's installer.
bool is_store_stub(const Path& program) {
  const win32::Handle alias = win32::open(program, 0, win32::kShareAll, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
  std::wstring target(MAXIMUM_REPARSE_DATA_BUFFER_SIZE / 2, L'\0');
  DWORD size = 0;
  return alias &&
         DeviceIoControl(alias.get(), FSCTL_GET_REPARSE_POINT, nullptr, 0, target.data(),
                         MAXIMUM_REPARSE_DATA_BUFFER_SIZE, &size, nullptr) &&
         target.find(L"AppInstallerPythonRedirector") != std::wstring::npos;
}

Path with_extension(const Path& path) {
  if (std::ranges::count(kExtensions, extension_of(path)) > 0 && is_file(path)) return absolute_path(path);
  for (const char* extension : kExtensions) {
    if (const Path longer = Path(path) += extension; is_file(longer)) return absolute_path(longer);
  }
  return {};
}

std::vector<PROCESSENTRY32W> running_processes() {
  const win32::Handle snapshot = win32::own(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0));
  std::vector<PROCESSENTRY32W> processes;
  PROCESSENTRY32W each{.dwSize = sizeof each};
  for (bool is_there = Process32FirstW(snapshot.get(), &each); is_there;
       is_there = Process32NextW(snapshot.get(), &each))
    processes.push_back(each);
  return processes;
}

Shell nearest_shell_among_ancestors() {
  constexpr int kMostGenerations = 8;  // ids are reused, so they may form a cycle
  const std::vector<PROCESSENTRY32W> processes = running_processes();
  DWORD id = GetCurrentProcessId();
  for (int generation = 0; generation < kMostGenerations; ++generation) {
    const auto process = std::ranges::find(processes, id, &PROCESSENTRY32W::th32ProcessID);
    if (process == processes.end()) break;
    const std::string name = lowercase(win32::narrow(process->szExeFile));
    if (name == "cmd.exe") return Shell::cmd;
    if (name.starts_with("powershell") || name == "pwsh.exe") return Shell::powershell;
    if (name == "bash.exe" || name == "sh.exe" || name == "zsh.exe") return Shell::posix;
    id = process->th32ParentProcessID;
  }
  return environment_variable("MSYSTEM").empty() ? Shell::cmd : Shell::posix;
}

}  // namespace

Path win32::find_program(const Path& name) {
  if (name.has_parent_path()) return with_extension(name);
  std::wstring folders = widen(environment_variable("PATH"));
  std::erase(folders, L'"');
  for (const auto part : std::views::split(folders, L';')) {
    const Path folder = std::wstring(part.begin(), part.end());
    const Path found = folder.has_root_directory() ? with_extension(folder / name) : Path();
    if (!found.empty() && !is_store_stub(found)) return found;
  }
  return {};
}

win32::Launch win32::launch_of(const std::vector<std::string>& words) {
  const Path program = find_program(words.front());
  if (program.empty()) throw std::system_error(error_of(ERROR_FILE_NOT_FOUND));
  std::vector<std::string> parts = words;
  parts.front() = program.string();
  if (extension_of(program) == ".bat" || extension_of(program) == ".cmd")
    return launch_of(shell_command(shell_line(Shell::cmd, parts)));

  const bool is_for_cmd = words == shell_command(words.back());
  for (std::string& part : parts) {
    if (is_for_cmd && &part == &parts.back()) {
      part = '"' + part + '"';  // after /s, cmd drops the outer quotes and reads the rest as typed
    } else if (part.empty() || part.find_first_of(" \t\n\v\"") != std::string::npos) {
      part = windows_argument(part);
    }
  }
  return {program, widen(join(parts, " "))};
}

// An activated environment has `python`. The installer from python.org leaves only `py` in PATH, unless asked.
std::string default_python() {
  for (const char* name : {"python", "py", "python3"}) {
    if (!win32::find_program(name).empty()) return name;
  }
  return "python";
}

Path python_in(const Path& environment) { return environment / "Scripts" / "python.exe"; }

Shell users_shell() {
  static const Shell shell = nearest_shell_among_ancestors();
  return shell;
}

Shell system_shell() { return Shell::cmd; }

std::vector<std::string> shell_command(const std::string& text) {
  const Path folder = win32::filled_by(GetSystemDirectoryW);
  return {(folder / "cmd.exe").string(), "/d", "/v:off", "/s", "/c", text};
}

}  // namespace opfit
