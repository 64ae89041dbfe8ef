#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace opfit::fuzz;
  feed(saved("data.txt", text_of(data, size)));
  return 0;
}
