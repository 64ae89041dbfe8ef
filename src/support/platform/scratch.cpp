#include "support/platform/scratch.h"

#include "support/error.h"
#include "support/platform/native_files.h"

namespace opfit {

ScratchFolder::ScratchFolder() {
  const Path parent = std::filesystem::temp_directory_path();
  std::error_code error;
  path_ = native::make_unique_folder(parent, kPrefix, error);
  if (error) bad_input("cannot make a temporary folder in {}: {}", parent.string(), error.message());
}

ScratchFolder::~ScratchFolder() { native::remove_folder(path_); }

}  // namespace opfit
