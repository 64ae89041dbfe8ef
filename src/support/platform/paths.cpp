#include "support/platform/paths.h"

#include <algorithm>

#include "support/words.h"

namespace opfit {

std::string extension_of(const Path& path) { return lowercase(path.extension().string()); }

bool leads_downwards(const Path& path) {
  const Path normal = path.lexically_normal();
  const auto is_name = [](const Path& part) { return part != ".." && is_valid_file_name(part); };
  return !normal.has_root_path() && std::ranges::all_of(normal, is_name);
}

bool lies_within(const Path& path, const Path& folder) try {
  if (!std::filesystem::exists(path) || !std::filesystem::exists(folder)) return false;
  const Path relative = real_path(path).lexically_relative(real_path(folder));
  return !relative.empty() && *relative.begin() != "..";
} catch (const std::filesystem::filesystem_error&) {
  return false;
}

bool belongs_with(const Path& file, const Path& model) {
  return lies_within(file, absolute_path(model).parent_path()) ||
         real_path(file).parent_path() == real_path(model).parent_path();
}

}  // namespace opfit
