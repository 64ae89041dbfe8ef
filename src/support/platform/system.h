#pragma once

#include "support/platform/file.h"

// Small questions and requests to the operating system.
namespace opfit {

Path program_path();  // of the running executable; empty if unknown
int usable_cores();   // under taskset or in a container, fewer than the machine has
bool is_stderr_a_terminal();
bool is_stdin_a_terminal();
std::string read_typed_line();  // from standard input; the wait can be interrupted
Path user_data_folder();        // where programs keep what they download for this user; empty if there is no home

void set_environment(const char* name, const std::string& value);
void prepend_to_search_path(const char* name, const Path& folder);  // for a variable such as PYTHONPATH

// Touching a large block for the first time, a small page at a time, can cost more than computing its contents.
void prefer_huge_pages(void* block, size_t size);

}  // namespace opfit
