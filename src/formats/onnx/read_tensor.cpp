#include "formats/onnx/read_tensor.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <protozero/pbf_writer.hpp>

#include "formats/common/wire_reader.h"
#include "formats/onnx/elements.h"
#include "formats/onnx/fields.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/platform/paths.h"

namespace opfit::onnx {
namespace {

uint64_t parse_size(const std::string& text) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  require(error == std::errc() && end == text.data() + text.size(), "\"{}\" is not an offset or a length", text);
  return value;
}

int64_t checked_count(const Ints& shape, DType dtype) {
  require(std::ssize(shape) <= limits::kRank, "the rank is {}, and at most {} is allowed", shape.size(), limits::kRank);
  const int64_t count = element_count(shape);
  require(count <= limits::kTensorBytes / std::max(byte_size(dtype), 1), "the shape {} is too large", shape);
  return count;
}

// The low `width` bytes of each number. TensorProto's typed fields hold every narrow dtype in this way.
std::string narrowed(const Ints& values, size_t width) {
  std::string raw(values.size() * width, '\0');
  for (size_t i = 0; i < values.size(); ++i) std::memcpy(&raw[i * width], &values[i], std::min(width, sizeof(int64_t)));
  return raw;
}

// A sparse tensor's indices as row-major offsets. The file has either offsets or coordinates.
Ints sparse_places(const Tensor& indices, const Ints& shape, int64_t count) {
  require(is_integer(indices.dtype()), "the indices are {}", indices.dtype());
  const Ints sizes = indices.rank() == 2 ? shape : Ints{element_count(shape)};
  const Ints numbers = indices.ints();
  require(std::ssize(numbers) == count * std::ssize(sizes), "there are {} indices for {} values", numbers.size(),
          count);
  Ints places(count);
  auto number = numbers.begin();
  for (int64_t& place : places) {
    for (const int64_t size : sizes) {
      require(*number >= 0 && *number < size, "the index {} is outside the shape {}", *number, shape);
      place = place * size + *number++;
    }
  }
  require(count == 0 || element_count(shape) > 0, "an empty tensor has values");
  return places;
}

}  // namespace

struct TensorReader::Fields {
  std::string name;
  Ints shape;
  int64_t code = 0;
  const MappedFile* file = nullptr;  // the external file that holds `view`
  std::optional<Bytes> view;
  std::string gathered;  // floats that the file holds in pieces
  Ints integers;
  Strings strings;
  bool is_external = false;
  std::map<std::string, std::string> external;

  std::string as_message() const;
};

TensorReader::Fields TensorReader::parse(std::string_view message) {
  Fields fields;
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case TensorField::dims:
        in.append_integers(fields.shape);
        break;
      case TensorField::data_type:
        fields.code = in.integer();
        break;
      case TensorField::name:
        fields.name = in.text();
        break;
      case TensorField::raw_data:
        if (const std::string_view raw = in.bytes(); !raw.empty()) fields.view = bytes_of(raw);
        break;
      case TensorField::float_data:
      case TensorField::double_data:
        if (in.is_packed() && !fields.view && fields.gathered.empty()) {
          fields.view = bytes_of(in.bytes());
          break;
        }
        if (fields.view)
          fields.gathered.assign(reinterpret_cast<const char*>(fields.view->data()), fields.view->size());
        fields.view.reset();
        in.append_fixed(fields.gathered);
        break;
      case TensorField::int32_data:
      case TensorField::int64_data:
      case TensorField::uint64_data:
        in.append_integers(fields.integers);
        break;
      case TensorField::string_data:
        fields.strings.push_back(in.text());
        break;
      case TensorField::external_data:
        fields.external.insert(read_entry(in.bytes()));
        break;
      case TensorField::data_location:
        fields.is_external = in.integer() == 1;
        break;
      default:
        break;
    }
  }
  return fields;
}

std::string TensorReader::Fields::as_message() const {
  std::string message;
  protozero::pbf_writer out(message);
  for (const int64_t size : shape) out.add_int64(TensorField::dims, size);
  out.add_int64(TensorField::data_type, code);
  out.add_packed_int64(TensorField::int32_data, integers.begin(), integers.end());
  for (const std::string& text : strings) out.add_bytes(TensorField::string_data, text);
  if (view) out.add_bytes(TensorField::raw_data, reinterpret_cast<const char*>(view->data()), view->size());
  return message;
}

// Paths of external data are relative to the model, and must not lead out of its folder.
const MappedFile& TensorReader::external_file(const std::string& location) {
  if (const auto found = external_.find(location); found != external_.end()) return found->second;
  const Path folder = absolute_path(model_.path()).parent_path();
  const Path relative = Path(location).lexically_normal();
  require(!relative.empty(), "its external data has no location");
  require(leads_downwards(relative), "its data, \"{}\", is outside the model's folder", location);
  std::error_code error;
  const bool is_there = exists(std::filesystem::status(folder / relative, error));
  require(is_there, "its data file \"{}\" must be beside the model: {}", location, error.message());
  require(belongs_with(folder / relative, model_.path()), "its data, \"{}\", is a link to outside the model's folder",
          location);
  return external_.emplace(location, MappedFile(folder / relative)).first->second;
}

Strings TensorReader::data_files() const {
  Strings locations;
  for (const auto& [location, file] : external_) locations.push_back(location);
  return locations;
}

void TensorReader::locate_external_data(Fields& fields) {
  fields.file = &external_file(fields.external["location"]);
  const DType dtype = dtype_of_element(fields.code);
  const int64_t count = element_count(fields.shape);
  const uint64_t offset = fields.external.contains("offset") ? parse_size(fields.external["offset"]) : 0;
  uint64_t length = fields.external.contains("length") ? parse_size(fields.external["length"]) : 0;
  if (length == 0 && dtype == DType::opaque) {
    length = fields.file->bytes().size() - std::min<uint64_t>(offset, fields.file->bytes().size());
  } else if (length == 0) {
    length = byte_count(dtype, count);
  }
  fields.view = fields.file->range(offset, length);
}

StoredTensor TensorReader::dense(std::string_view message) {
  Fields fields = parse(message);
  try {
    const DType dtype = dtype_of_element(fields.code);
    require(dtype != DType::unknown, "it has no element type");
    const int64_t count = checked_count(fields.shape, dtype);
    if (fields.is_external) locate_external_data(fields);
    if (dtype == DType::opaque) {
      const Ints shape = fields.shape;
      return {
          fields.name,
          Tensor::deferred({dtype, to_shape(shape)}, [=] { return Tensor::zeros(dtype, shape); }),
          {{kElement, element_name(fields.code)}, {kElementCode, fields.code}, {kTensorMessage, fields.as_message()}}};
    }

    const DType stored = dtype == DType::boolean ? DType::uint8 : dtype;
    if (!fields.view && !fields.integers.empty()) fields.gathered = narrowed(fields.integers, byte_size(stored));
    const Bytes bytes = fields.view.value_or(bytes_of(fields.gathered));
    const int64_t needed = byte_count(stored, count);
    require(std::ssize(bytes) == needed, "it has {} bytes, and {}{} needs {}", bytes.size(), dtype, fields.shape,
            needed);
    const MappedFile& file = fields.file ? *fields.file : model_;
    const Tensor tensor = fields.view ? Tensor::view(stored, fields.shape, bytes, file.mapping())
                                      : Tensor::copy_of(stored, fields.shape, bytes);
    return {fields.name, dtype == DType::boolean ? tensor.cast(dtype) : tensor};
  } catch (const Refusal& refusal) {
    decline("tensor \"{}\": {}", fields.name, refusal.what());
  }
}

StoredTensor TensorReader::sparse(std::string_view message) {
  StoredTensor values;
  Tensor indices = Tensor::of_ints({});
  Ints shape;
  for (WireReader in(message); in.next();) {
    if (in.field() == SparseField::values) values = dense(in.bytes());
    if (in.field() == SparseField::indices) indices = dense(in.bytes()).tensor;
    if (in.field() == SparseField::dims) in.append_integers(shape);
  }
  const Tensor listed = values.tensor;
  require(listed && listed.dtype() != DType::opaque, "the sparse tensor \"{}\" holds no numbers", values.name);
  checked_count(shape, listed.dtype());
  const Ints places = sparse_places(indices, shape, listed.count());
  return {values.name, Tensor::deferred({listed.dtype(), to_shape(shape)}, [=] {
            Tensor result = Tensor::zeros(listed.dtype(), shape);
            const size_t width = byte_size(listed.dtype());
            for (size_t i = 0; i < places.size(); ++i) {
              std::memcpy(&result.writable_bytes()[places[i] * width], &listed.bytes()[i * width], width);
            }
            return result;
          })};
}

}  // namespace opfit::onnx
