#pragma once

#include <system_error>

#include "support/platform/file.h"

// The system's own calls behind file.h and scratch.h. Code outside this folder uses those.
namespace opfit::native {

struct Mapping {
  std::shared_ptr<const void> start;  // null for an empty file
  size_t size = 0;
};

Mapping map_file(const Path& path, std::error_code& error);  // of a regular file

int create_file(const Path& path, std::error_code& error);  // one that is not there yet; returns its descriptor
std::error_code write_all(int descriptor, Bytes bytes);
std::error_code close_file(int descriptor);
std::error_code sync(const Path& path);  // of a file or a folder
std::error_code rename(const Path& from, const Path& to);
void copy_permissions(const Path& from, const Path& to);  // so that a private file stays private

// Its name is `prefix` and six random letters.
Path make_unique_folder(const Path& parent, std::string_view prefix, std::error_code& error);
void remove_folder(const Path& folder);  // with its contents, as far as that is possible

using Guard = std::shared_ptr<void>;  // ends something when it is released

// Waits for other writers. A file system without locks goes without.
Guard lock_folder(const Path& folder);

// Keeps Ctrl-C and its like from ending the program.
Guard hold_signals();

}  // namespace opfit::native
