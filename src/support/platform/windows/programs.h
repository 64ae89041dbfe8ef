#pragma once

#include "support/platform/file.h"

// Finding a program, and spelling its command line.
namespace opfit::win32 {

// As a shell finds it, but never in the current folder, which may hold anything. Empty if there is none.
Path find_program(const Path& name);

struct Launch {
  Path program;
  std::wstring command_line;
};

// A batch file is run by cmd. Throws std::system_error if there is no such program.
Launch launch_of(const std::vector<std::string>& words);

}  // namespace opfit::win32
