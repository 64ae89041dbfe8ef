#pragma once

#include "support/platform/file.h"

// Use these in place of std::filesystem's absolute() and canonical(). With MinGW, those lose the server of a network
// path, and follow no links.
namespace opfit {

Path absolute_path(const Path& path);
Path normal_path(const Path& path);  // absolute, and without "." and ".."; links are not followed
Path real_path(const Path& path);    // absolute, with links followed as far as the path exists

// Use these in place of its directory_iterator and remove_all(). With MinGW, those cannot list a folder whose path has
// more than 259 letters, and remove_all() then never returns.
std::vector<Path> entries_of(const Path& folder, std::error_code& error);  // in no order
void remove_tree(const Path& path, std::error_code& error);                // links are not followed

// For a library that opens a file by a `char*`. On Windows, that is not UTF-8 in every program.
std::string name_for_c_library(const Path& file);

// Whether a file can have this name here. Windows reads some names as devices, and some letters as syntax.
bool is_valid_file_name(const Path& name);

// Whether a path names a file below the folder that it is appended to. It does not look at the disk, so it is safe to
// ask of a path from a model, which could name a device or another computer.
bool leads_downwards(const Path& path);

}  // namespace opfit
