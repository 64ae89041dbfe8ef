#include "harness.h"
#include "mutation.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace opfit::fuzz;
  const std::string_view contents = text_of(data, size);
  convert_model(saved("model.pb", contents), contents);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  using opfit::fuzz::Mutator;
  return Mutator(seed).mutate(data, size, most, &Mutator::change_tensorflow);
}
