#pragma once

#include "graph/attributes.h"
#include "support/platform/file.h"

struct zip;
struct zip_source;

namespace opfit {

// A model file that is a zip archive. All failures are BadInput, and name the file.
class ZipArchive {
 public:
  struct Member {
    Bytes bytes;
    std::shared_ptr<const void> owner;  // keeps `bytes` valid

    std::string_view text() const { return as_text(bytes); }
  };

  explicit ZipArchive(MappedFile file);

  Strings names() const;
  bool has(const std::string& name) const;
  // An uncompressed member is a view into the mapped file. All others together may expand to 1 GB plus 100 times the
  // file's size.
  Member read(const std::string& name);

 private:
  MappedFile file_;
  std::shared_ptr<zip> zip_;
  zip_source* source_ = nullptr;  // owned by zip_
  uint64_t expansion_left_;
};

}  // namespace opfit
