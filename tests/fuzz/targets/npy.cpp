#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace opfit::fuzz;
  const std::string_view contents = text_of(data, size);
  feed(saved(contents.starts_with("PK") ? "data.npz" : "data.npy", contents));
  return 0;
}
