#pragma once

#include "support/platform/file.h"

namespace opfit {

enum class Content : uint8_t { npy, npz, vendor_tensor, picture, sound, text, other };

Content content_of(const Path& path);  // by its name
bool is_headerless(const Path& path);  // a .bin, which only a point cloud can be

struct DataFiles {
  std::vector<Path> files;
  std::string left_out;  // "left out: 2 .json files, 1 hidden file"; empty if nothing was
};

// In subfolders too, with links followed. Beside other data, text files are taken to be labels or notes.
// BadInput if there are none, for a broken link, and for a picture or sound of a format that cannot be read.
DataFiles files_in(const Path& folder, bool of_points = false);

bool comes_before(const std::string& a, const std::string& b);  // by number: frame2 before frame10

}  // namespace opfit
