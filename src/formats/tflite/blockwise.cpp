#include "formats/tflite/blockwise.h"

#include <algorithm>

#include "formats/tflite/schema.h"
#include "support/error.h"

namespace opfit::tflite {

bool may_be_blockwise(const Node& layer, size_t input) {
  return input == kBlockwiseInput && layer.domain.empty() &&
         (layer.type == "FULLY_CONNECTED" || layer.type == "EMBEDDING_LOOKUP");
}

Tensor read_block_scales(const TensorReader& reader, const std::vector<Table>& tensors, const Table& tensor) {
  const Table record = tensor.table(field::tensor::quantization);
  if (record.scalar<uint8_t>(field::quantization::details_type) != kBlockwiseDetails) return {};
  const Table details = record.table(field::quantization::details);
  const Ints shape = tensor.integers(field::tensor::shape);
  const bool is_int4 = dtype_of_tensor_type(tensor.scalar<uint8_t>(field::tensor::type)) == DType::int4;
  if (!details || details.has_fields_from(field::blockwise::block_shape) || !is_int4 || shape.size() != 2) return {};

  const std::string name = tensor.text(field::tensor::name);
  const auto parameter = [&](int index) {
    require(index >= 0 && index < std::ssize(tensors), "tensor \"{}\" names tensor {}, but there are {}", name, index,
            tensors.size());
    return reader.read(tensors[index], Role::stored).constant;
  };
  const auto size = details.scalar<int32_t>(field::blockwise::block_size);
  require(size > 0 && shape[0] > 0 && shape[1] > 0 && shape[1] % size == 0,
          "tensor \"{}\" has the shape {}, which blocks of {} do not fill", name, shape, size);
  const Tensor scales = parameter(details.scalar<int32_t>(field::blockwise::scales));
  const Ints blocks{shape[0], shape[1] / size};
  require(scales.count() == element_count(blocks), "tensor \"{}\" has {} blocks, but {} scales", name, blocks,
          scales.count());
  if (scales.dtype() != DType::float16) return {};
  // XNNPACK ignores zero points, and the other kernels refuse all but 0.
  const auto zero_points = details.scalar<int32_t>(field::blockwise::zero_points, -1);
  if (zero_points >= 0 && parameter(zero_points).uniform() != 0) return {};
  return scales.reshaped(blocks);
}

bool has_four_bit_weights(const Node& layer) {
  const Value weights = may_be_blockwise(layer, kBlockwiseInput) ? layer.optional_input(kBlockwiseInput) : Value();
  if (!weights || !weights.is_constant() || weights.dtype() != DType::int4 || weights.rank() != 2) return false;
  if (layer.outputs.empty() || !layer.output().is_float() || weights.type().count() == 0) return false;
  const Quantization& q = weights.quantization();
  return layer.attributes.has(kBlockScales) ||
         (!q.empty() && q.axis <= 0 && std::ranges::count(q.zero_points, 0) == std::ssize(q.zero_points));
}

BlockWeights four_bit_weights_of(const Node& layer) {
  const Tensor& codes = layer.input(kBlockwiseInput).constant();
  const Quantization& q = codes.quantization();
  const int64_t rows = codes.shape()[0];
  const Tensor scales = layer.attributes.has(kBlockScales)
                            ? layer.attributes.tensor(kBlockScales)
                            : Tensor::of_floats(q.scales).strided({rows, 1}, {q.is_per_axis() ? 1 : 0, 0}, 0);
  const int64_t blocks = scales.shape()[1];
  return {codes.with_quantization({}).reshaped({rows, blocks, codes.shape()[1] / blocks}), scales};
}

}  // namespace opfit::tflite
