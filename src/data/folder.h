#pragma once

#include "support/platform/file.h"

namespace opfit {

enum class Content : uint8_t { npy, npz, vendor_tensor, picture, sound, text, other };

Content content_of(const Path& path);  // judged by the file's name
bool is_headerless(const Path& path);  // a .bin file, which is read only as a point cloud

struct DataFiles {
  std::vector<Path> files;
  std::string left_out;  // "left out: 2 .json files, 1 hidden file"; empty if nothing was
};

// The data files in a folder and its subfolders, with links followed. Text files next to other data are left out, as
// labels or notes. Throws BadInput if there are no files, for a broken link, and for a picture or sound in a format
// that cannot be read.
DataFiles files_in(const Path& folder, bool of_points = false);

// The text files in a folder and its subfolders, Markdown among them. None if it holds other data as well.
std::vector<Path> text_files_in(const Path& folder);

bool comes_before(const std::string& a, const std::string& b);  // natural order: frame2 before frame10

}  // namespace opfit
