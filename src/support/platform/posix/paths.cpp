#include "support/platform/paths.h"

namespace opfit {

Path absolute_path(const Path& path) { return std::filesystem::absolute(path); }

Path normal_path(const Path& path) { return absolute_path(path).lexically_normal(); }

Path real_path(const Path& path) { return std::filesystem::weakly_canonical(absolute_path(path)); }

std::string name_for_c_library(const Path& file) { return file.string(); }

bool is_valid_file_name(const Path& name) { return name.native().find('\0') == std::string::npos; }

}  // namespace opfit
