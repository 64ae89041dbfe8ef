#include "support/platform/paths.h"

namespace opfit {

Path absolute_path(const Path& path) { return std::filesystem::absolute(path); }

Path normal_path(const Path& path) { return absolute_path(path).lexically_normal(); }

Path real_path(const Path& path) { return std::filesystem::weakly_canonical(absolute_path(path)); }

std::vector<Path> entries_of(const Path& folder, std::error_code& error) {
  std::vector<Path> entries;
  for (std::filesystem::directory_iterator at(folder, error), end; !error && at != end; at.increment(error))
    entries.push_back(at->path());
  return entries;
}

void remove_tree(const Path& path, std::error_code& error) { std::filesystem::remove_all(path, error); }

std::string name_for_c_library(const Path& file) { return file.string(); }

bool is_valid_file_name(const Path& name) { return name.native().find('\0') == std::string::npos; }

}  // namespace opfit
