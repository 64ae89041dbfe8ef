#include "mutation.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "formats/formats.h"
#include "formats/onnx/onnx.h"
#include "formats/openvino/openvino.h"
#include "formats/tensorflow/tensorflow.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace opfit::fuzz {
namespace {

struct Field {
  uint32_t number;
  protozero::pbf_wire_type type;
  size_t start, end;
  std::string_view payload;  // of one with a length
};

// The fields of a protobuf message. Empty if the bytes are not one.
std::vector<Field> fields_of(std::string_view message) try {
  std::vector<Field> fields;
  for (protozero::pbf_reader in(message.data(), message.size()); in.next();) {
    Field field{in.tag(), in.wire_type(), fields.empty() ? 0 : fields.back().end};
    if (field.type == protozero::pbf_wire_type::length_delimited) {
      const protozero::data_view view = in.get_view();
      field.payload = {view.data(), view.size()};
    } else {
      in.skip();
    }
    field.end = message.size() - in.length();
    fields.push_back(field);
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

}  // namespace

int64_t Mutator::odd_integer() {
  if (below(3) > 0) return static_cast<int64_t>(below(below(4) > 0 ? 9 : 200)) - 2;
  constexpr std::array kPowers{8, 16, 20, 28, 30, 31, 32, 40, 62, 63};
  const uint64_t size = (uint64_t{1} << kPowers[below(kPowers.size())]) - below(2);
  return static_cast<int64_t>(below(3) > 0 ? size : -size);
}

float Mutator::odd_float() {
  using Limits = std::numeric_limits<float>;
  constexpr std::array kSizes{
      0.0F, Limits::denorm_min(), 1e-9F, 1e9F, Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
  return kSizes[below(kSizes.size())] * (below(3) > 0 ? 1.0F : -1.0F);
}

bool Mutator::change_op(std::string& word, Dialect dialect) {
  static const Strings ops = importer_of(dialect).imported_ops();  // a program reads one format
  if (std::find(ops.begin(), ops.end(), word) == ops.end()) return false;
  word = ops[below(ops.size())];
  return true;
}

void Mutator::change_word(std::string& bytes) {
  const size_t width = bytes.size() < 4 ? 1 : below(3) > 0 ? 4 : 8;
  if (bytes.size() < width) return;
  char* word = &bytes[below(bytes.size() / width) * width];
  const int64_t integer = odd_integer();
  const float number = odd_float();
  if (width == 4 && below(4) == 0) {
    std::memcpy(word, &number, width);
  } else {
    std::memcpy(word, &integer, width);
  }
}

void Mutator::change_protobuf(std::string& message) { change_message(message, onnx::kDialect); }

void Mutator::change_tensorflow(std::string& message) { change_message(message, tensorflow::kDialect); }

void Mutator::change_message(std::string& message, Dialect dialect) {
  if (change_op(message, dialect)) return;
  const std::vector<Field> fields = fields_of(message);
  if (fields.empty()) return change_word(message);

  const size_t place = below(message.size());
  const Field& field = *std::find_if(fields.begin(), fields.end(), [&](const Field& f) { return f.end > place; });
  std::string replacement;
  protozero::pbf_writer out(replacement);
  if (below(12) == 0) {  // drops it, or puts others of the message in its place
    for (size_t left = below(3); left > 0; --left) {
      const Field& other = fields[below(fields.size())];
      replacement.append(message, other.start, other.end - other.start);
    }
  } else if (field.type == protozero::pbf_wire_type::length_delimited) {
    std::string inner(field.payload);
    change_message(inner, dialect);
    out.add_bytes(field.number, inner);
  } else if (field.type == protozero::pbf_wire_type::varint) {
    out.add_int64(field.number, odd_integer());
  } else {
    out.add_float(field.number, odd_float());
  }
  message.replace(field.start, field.end - field.start, replacement);
}

void Mutator::change_ir(std::string& contents) {
  const size_t xml_size = std::min(contents.find('\0'), contents.size());
  if (xml_size < contents.size() && below(4) == 0) {
    std::string weights = contents.substr(xml_size + 1);
    change_word(weights);
    contents.replace(xml_size + 1, weights.size(), weights);
    return;
  }
  // One value of an attribute, or one item of a list. Most of the file is ports and edges, which say little.
  const size_t tag = contents.find(below(4) > 0 ? "<data " : "<", below(xml_size + 1));
  const size_t tag_end = contents.find('>', tag);
  if (tag_end == std::string::npos) return;
  const size_t before = contents.find_first_of("=,", tag + below(tag_end - tag));
  if (before > tag_end) return;
  const size_t start = before + (contents[before] == '=' ? 2 : 1);
  const size_t end = contents.find_first_of("\",", start);
  if (end == std::string::npos) return;
  std::string word = contents.substr(start, end - start);
  if (!change_op(word, openvino::kDialect)) {
    const std::array<std::string, 5> odd{fmt::format("{}", odd_float()), "", word + "," + word, "i64", "f32"};
    word = below(3) > 0 ? std::to_string(odd_integer()) : odd[below(odd.size())];
  }
  contents.replace(start, end - start, word);
}

size_t Mutator::mutate(uint8_t* data, size_t size, size_t most, void (Mutator::*change)(std::string&)) {
  const std::string before(data, data + size);
  std::string after = before;
  if (below(8) > 0) (this->*change)(after);
  if (after == before || after.empty() || after.size() > most) return LLVMFuzzerMutate(data, size, most);
  std::copy(after.begin(), after.end(), data);
  return after.size();
}

}  // namespace opfit::fuzz
