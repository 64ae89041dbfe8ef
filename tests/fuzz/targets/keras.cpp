#include "harness.h"

// Takes both containers, which are told apart by their contents.
int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace opfit::fuzz;
  const std::string_view contents = text_of(data, size);
  convert_model(saved("model.keras", contents), contents);
  return 0;
}
