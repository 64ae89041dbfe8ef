#pragma once

#include "support/platform/file.h"

namespace opfit {

// A temporary folder, removed with its contents by the destructor.
class ScratchFolder {
 public:
  // Starts the name of every such folder. Files in one are not synced to disk.
  static constexpr std::string_view kPrefix = "opfit-scratch-";

  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace opfit
