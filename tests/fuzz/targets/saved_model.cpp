#include <protozero/pbf_reader.hpp>

#include "harness.h"
#include "mutation.h"

namespace {

// An input is saved_model.pb with two more fields, which the reader skips: the variables' index and their data.
constexpr uint32_t kIndexField = 14;
constexpr uint32_t kDataField = 15;

std::string field_or_nothing(std::string_view message, uint32_t field) try {
  protozero::pbf_reader reader(message.data(), message.size());
  return reader.next(field, protozero::pbf_wire_type::length_delimited) ? reader.get_string() : "";
} catch (const protozero::exception&) {
  return "";
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace opfit::fuzz;
  const std::string_view contents = text_of(data, size);
  const opfit::Path model = saved("saved_model.pb", contents);
  std::filesystem::create_directories(model.parent_path() / "variables");
  saved("variables/variables.index", field_or_nothing(contents, kIndexField));
  saved("variables/variables.data-00000-of-00001", field_or_nothing(contents, kDataField));
  convert_model(model, contents);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  using opfit::fuzz::Mutator;
  return Mutator(seed).mutate(data, size, most, &Mutator::change_tensorflow);
}
