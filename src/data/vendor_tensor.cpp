#include "data/vendor_tensor.h"

#include <array>
#include <fstream>

#include "support/error.h"
#include "support/limits.h"

namespace opfit {
namespace {

constexpr int32_t kMagic = 0x33FF1101;
constexpr int64_t kWord = sizeof(int32_t);
// By type code, from 1.
constexpr std::array kDTypes{DType::int32,  DType::float16, DType::float32, DType::int64,
                             DType::uint64, DType::uint32,  DType::int8,    DType::uint8};

Ints words_at(const MappedFile& file, int64_t first, int64_t count) {
  return Tensor::copy_of(DType::int32, {count}, file.range(first * kWord, count * kWord)).ints();
}

}  // namespace

bool is_vendor_tensor(const Path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  int32_t first = 0;
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(&first), sizeof(first));
  return first == kMagic;
}

Tensor read_vendor_tensor(const Path& path) try {
  const MappedFile file(path);
  const Ints header = words_at(file, 1, 2);
  const int64_t rank = header[0];
  const int64_t code = header[1];
  require(rank >= 0 && rank <= limits::kRank, "its rank is {}", rank);
  require(code >= 1 && code <= std::ssize(kDTypes), "its type code is {}, not 1 to {}", code, kDTypes.size());
  const DType dtype = kDTypes.at(code - 1);
  const Ints shape = words_at(file, 3, rank);
  const Bytes data = file.bytes().subspan((3 + rank) * kWord);
  require(std::ssize(data) % byte_size(dtype) == 0 && std::ssize(data) / byte_size(dtype) == element_count(shape),
          "it says {}{}, but has {} bytes of data", dtype, shape, data.size());
  return Tensor::copy_of(dtype, shape, data);
} catch (const Refusal& cause) {
  bad_input("{} is a damaged .tensor file: {}", path.string(), cause.what());
}

}  // namespace opfit
