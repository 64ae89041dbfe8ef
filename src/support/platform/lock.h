#pragma once

#include "support/platform/file.h"

namespace opfit {

// Keeps other processes from taking the same lock, for as long as this lives. The file is made if it is missing.
class FileLock {
 public:
  explicit FileLock(const Path& path);  // does not wait; BadInput if the file cannot be made
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  bool is_held() const { return is_held_; }  // false if another process has it

 private:
  int descriptor_;
  bool is_held_ = false;
};

}  // namespace opfit
