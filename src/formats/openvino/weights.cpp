#include "formats/openvino/weights.h"

#include "support/error.h"

namespace opfit::openvino {
namespace {

std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

// Hashes only a few stretches, since reading all of a large model's weights twice takes as long as copying them.
size_t hash_of(std::string_view bytes) {
  constexpr size_t kStretch = 1024;
  constexpr size_t kStretches = 4;
  size_t hash = bytes.size();
  for (size_t start = 0; start < bytes.size(); start += std::max(kStretch, bytes.size() / kStretches))
    hash = hash * 31 + std::hash<std::string_view>()(bytes.substr(start, kStretch));
  return hash;
}

}  // namespace

Path weights_path(const Path& xml) { return Path(xml).replace_extension(".bin"); }

std::optional<Path> find_weights(const Path& xml) {
  std::error_code ignored;
  for (const Path& path : {weights_path(xml), Path(xml).replace_extension(".BIN")}) {
    if (std::filesystem::exists(path, ignored)) return path;
  }
  return std::nullopt;
}

Tensor WeightReader::read(DType dtype, const Ints& shape, int64_t offset, int64_t size) {
  const int64_t count = element_count(shape);
  if (count == 0) return Tensor::zeros(dtype, shape);
  require(offset >= 0 && size >= 0, "its offset or size is negative");
  require((is_four_bit(dtype) ? (count - 1) / 2 : count - 1) < size / byte_size(dtype),
          "{}{} takes more than its {} bytes", dtype, shape, size);
  if (!file_) {
    const std::optional<Path> path = find_weights(xml_);
    if (!path) {
      bad_input("{} needs its weights, but there is no {} beside it", xml_.string(),
                weights_path(xml_).filename().string());
    }
    if (!belongs_with(*path, xml_)) {
      bad_input("{} is a link to outside the model's folder; copy the weights there", path->string());
    }
    file_.emplace(*path);
  }
  const Bytes bytes = file_->range(offset, byte_count(dtype, count));
  if (dtype == DType::boolean) return Tensor::view(DType::uint8, shape, bytes, file_->mapping()).cast(DType::boolean);
  return Tensor::view(dtype, shape, bytes, file_->mapping());
}

WeightWriter::Place WeightWriter::write(const Tensor& tensor) {
  std::optional<Place> place;
  tensor.stream([&](Bytes bytes) {
    const size_t hash = hash_of(as_text(bytes));
    const uint64_t alignment = byte_size(tensor.dtype());
    for (auto [entry, end] = written_.equal_range(hash); entry != end; ++entry) {
      const Place known = entry->second.second;
      if (known.offset % alignment != 0 || (place && place->offset < known.offset)) continue;
      entry->second.first.stream([&](Bytes other) {
        if (as_text(other) == as_text(bytes)) place = known;
      });
    }
    if (place) return;
    sink_.align(alignment);
    place = {sink_.position(), bytes.size()};
    sink_.write(bytes);
    written_.emplace(hash, std::pair(tensor, *place));
  });
  return place.value();
}

}  // namespace opfit::openvino
