#include "formats/side_files.h"

#include <algorithm>

#include "formats/formats.h"
#include "support/platform/paths.h"

namespace opfit {

std::optional<Path> side_file(const std::vector<Path>& places, std::string_view name) {
  for (const Path& place : places) {
    if (const Path beside = place.parent_path() / name; std::filesystem::exists(beside)) return beside;
    const Path folder = normal_path(place).parent_path();
    const bool is_in_subfolder = std::ranges::any_of(formats(), [&](const Format* format) {
      return format->importer && !format->importer->hub_folder.empty() &&
             folder.filename() == format->importer->hub_folder;
    });
    if (const Path above = folder.parent_path() / name; is_in_subfolder && std::filesystem::exists(above)) return above;
  }
  return std::nullopt;
}

}  // namespace opfit
