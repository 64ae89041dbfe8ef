#include "data/npy.h"

#include <algorithm>

#include "support/error.h"
#include "support/limits.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr std::pair<DType, std::string_view> kCodes[] = {
    {DType::boolean, "b1"}, {DType::int8, "i1"},    {DType::uint8, "u1"},   {DType::int16, "i2"},
    {DType::uint16, "u2"},  {DType::int32, "i4"},   {DType::uint32, "u4"},  {DType::int64, "i8"},
    {DType::uint64, "u8"},  {DType::float16, "f2"}, {DType::float32, "f4"}, {DType::float64, "f8"},
};

struct Header {
  DType dtype = DType::unknown;
  Ints shape;
  bool big_endian = false;
  bool fortran_order = false;
};

// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
Header parse_header(std::string_view text) {
  text = trimmed(text);
  require(text.size() > 2 && text.front() == '{' && text.back() == '}', "its header is damaged");
  Header header;
  bool has_shape = false;
  for (const std::string& entry : split_list(text.substr(1, text.size() - 2))) {
    const std::vector<std::string> pair = split_list(entry, ':');
    if (pair.size() != 2 || pair[0].size() < 2 || pair[1].size() < 2) continue;
    const std::string key = pair[0].substr(1, pair[0].size() - 2);
    const std::string inner = pair[1].substr(1, pair[1].size() - 2);
    if (key == "fortran_order") header.fortran_order = pair[1] == "True";
    if (key == "descr") {
      for (const auto& [dtype, code] : kCodes) {
        if (inner.size() == 3 && inner.ends_with(code)) header.dtype = dtype;
      }
      require(header.dtype != DType::unknown, "its elements are {}, not booleans, integers or floats", pair[1]);
      header.big_endian = inner[0] == '>';
    }
    if (key == "shape") {
      has_shape = true;
      for (const std::string& word : split_list(inner)) {
        if (!word.empty()) header.shape.push_back(parse_integer(word).value_or(-1));
      }
    }
  }
  require(has_shape && header.dtype != DType::unknown && header.shape.size() <= limits::kRank, "its header is damaged");
  return header;
}

Tensor byte_swapped(const Tensor& tensor) {
  Tensor result = Tensor::copy_of(tensor.dtype(), tensor.shape(), tensor.bytes());
  const std::span<std::byte> bytes = result.writable_bytes();
  const size_t size = byte_size(tensor.dtype());
  for (size_t i = 0; i < bytes.size(); i += size) std::reverse(bytes.begin() + i, bytes.begin() + i + size);
  return result;
}

Tensor parse(Bytes bytes, std::shared_ptr<const void> owner) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  require(text.size() >= 12 && text.starts_with(kMagic), "it does not start as a .npy file does");
  const size_t start = text[6] == 1 ? 10 : 12;
  size_t length = 0;
  for (size_t i = start; i-- > 8;) length = length << 8 | static_cast<uint8_t>(text[i]);
  require(length <= text.size() - start, "it is cut short");

  Header header = parse_header(text.substr(start, length));
  const Bytes data = bytes.subspan(start + length);
  const uint64_t count = element_count(header.shape);
  const uint64_t size = byte_size(header.dtype);
  require(count <= data.size() / size, "it is cut short: {}{} does not fit in {} bytes", header.dtype, header.shape,
          data.size());

  if (header.fortran_order) std::reverse(header.shape.begin(), header.shape.end());
  Tensor tensor = Tensor::view(header.dtype == DType::boolean ? DType::uint8 : header.dtype, header.shape,
                               data.first(count * size), std::move(owner));
  if (header.dtype == DType::boolean) tensor = tensor.cast(DType::boolean);  // any byte but 0 is true
  if (header.big_endian) tensor = byte_swapped(tensor);
  if (!header.fortran_order) return tensor;
  Ints axes = axis_range(0, tensor.rank());
  std::reverse(axes.begin(), axes.end());
  return tensor.transposed(Perm(axes));
}

}  // namespace

Tensor parse_npy(Bytes bytes, const std::string& name, std::shared_ptr<const void> owner) {
  try {
    return parse(bytes, std::move(owner));
  } catch (const Refusal& fault) {
    bad_input("cannot read {}: {}", name, fault.what());
  }
}

std::string npy_header(const Tensor& tensor) {
  const auto* code = std::find_if(std::begin(kCodes), std::end(kCodes),
                                  [&](const auto& entry) { return entry.first == tensor.dtype(); });
  require(code != std::end(kCodes), "a .npy file cannot hold {}", tensor.dtype());
  std::string shape;
  for (const int64_t size : tensor.shape()) shape += fmt::format("{}, ", size);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   byte_size(tensor.dtype()) == 1 ? '|' : '<', code->second, shape);
  header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');
  const char prefix[] = {1, 0, static_cast<char>(header.size() & 255), static_cast<char>(header.size() >> 8)};
  return std::string(kMagic).append(prefix, sizeof prefix).append(header);
}

Tensor as_numpy_dtype(const Tensor& tensor) {
  return tensor.dtype() == DType::bfloat16 ? tensor.cast(DType::float32) : tensor;
}

Tensor read_npy(const Path& path) {
  const auto file = std::make_shared<MappedFile>(path);
  return parse_npy(file->bytes(), path.string(), file);
}

void write_npy(const Path& path, const Tensor& tensor) {
  const Tensor stored = as_numpy_dtype(tensor);
  StagedFiles files(path);
  Sink& sink = files.create();
  sink.write(npy_header(stored));
  stored.write_to(sink);
  files.commit();
}

}  // namespace opfit
