#include "formats/openvino/weights.h"

#include "support/error.h"

namespace opfit::openvino {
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

}  // namespace opfit::openvino
