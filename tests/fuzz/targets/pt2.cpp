#include "harness.h"

// Uncompressed members are read in place, without their checksums, so mutations reach the JSON inside.
int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace opfit::fuzz;
  const std::string_view contents = text_of(data, size);
  convert_model(saved("model.pt2", contents), contents);
  return 0;
}
