#pragma once

#include "graph/tensor.h"

// The zip archive of label files that may be appended to a model. The offsets in its directory count from the start of
// the whole file, so they must be corrected when it moves.
namespace opfit::tflite {

Tensor find_archive(Bytes file);  // as a zip file of its own; no tensor if there is none
Tensor archive_at(const Tensor& archive, uint64_t position);

struct ArchivedFile {
  std::string name;
  std::string contents;
};
using ArchivedFiles = std::vector<ArchivedFile>;

ArchivedFiles unpack_archive(const Tensor& archive);  // refuses a damaged one
Tensor pack_archive(const ArchivedFiles& files);      // uncompressed, since TFLite's libraries read files in place

}  // namespace opfit::tflite
