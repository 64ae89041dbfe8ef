#pragma once

#include <cstdio>

#include "support/platform/file.h"
#include "support/shell.h"

// Small questions and requests to the operating system.
namespace opfit {

std::string_view system_name();  // "Linux", "macOS" or "Windows"
Path program_path();             // of the running executable; empty if unknown
int usable_cores();              // under taskset or in a container, fewer than the machine has
bool is_stderr_a_terminal();
bool is_stdin_a_terminal();
std::string read_typed_line();  // from standard input; the wait can be interrupted
Path user_data_folder();        // where programs keep what they download for this user; empty if there is no home

void write_text(std::FILE* stream, std::string_view text);  // UTF-8, to standard output or standard error

std::string default_python();             // the command that starts the user's Python
Path python_in(const Path& environment);  // of a virtual environment

Shell users_shell();   // the one that the user would paste a command into
Shell system_shell();  // the one that shell_command() starts
// The words that make the system's shell run this text.
std::vector<std::string> shell_command(const std::string& text);

std::string environment_variable(const char* name);  // empty if it is not set
void set_environment(const char* name, const std::string& value);
void prepend_to_search_path(const char* name, const Path& folder);  // for a variable such as PYTHONPATH

// Touching a large block for the first time, a small page at a time, can cost more than computing its contents.
void prefer_huge_pages(void* block, size_t size);

}  // namespace opfit
