#include "harness.h"
#include "mutation.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace opfit::fuzz;
  // An input is the .xml file, a zero byte, and the .bin file.
  const std::string_view contents = text_of(data, size);
  const std::string_view xml = contents.substr(0, contents.find('\0'));
  saved("model.bin", contents.substr(std::min(xml.size() + 1, size)));
  convert_model(saved("model.xml", xml), contents);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  using opfit::fuzz::Mutator;
  return Mutator(seed).mutate(data, size, most, &Mutator::change_ir);
}
