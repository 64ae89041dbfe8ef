#include "formats/tflite/write_tensor.h"

#include <algorithm>

#include "formats/tflite/blockwise.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/schema.h"
#include "formats/tflite/sparse.h"
#include "support/error.h"

namespace opfit::tflite {
namespace {

int64_t type_code(const ValueData& value) {
  if (value.type.dtype == DType::opaque && value.extras.has(extra::kTensorType)) {
    return value.extras.integer(extra::kTensorType);
  }
  const std::optional<int> code = tensor_type_of(value.type.dtype);
  if (!code) decline("tensor \"{}\" has the type {}, which TFLite lacks", value.name, value.type.dtype);
  return *code;
}

int64_t buffer_of(const ValueData& value, Buffers& buffers) {
  if (!value.constant || value.extras.has(extra::kVariable)) return 0;
  if (SparseTensor::is_stored(value.extras)) return buffers.add(SparseTensor::load(value.extras).values);
  if (value.type.dtype == DType::opaque) return buffers.add(value.extras.tensor(extra::kBytes));
  return buffers.add(value.constant);
}

Reference write_quantization(TableWriter& tables, const ValueData& value) {
  namespace q = field::quantization;
  std::vector<Slot> slots;
  for (const auto& [id, key] : {std::pair(q::min, extra::kMin), std::pair(q::max, extra::kMax)}) {
    if (value.extras.has(key)) slots.emplace_back(id, tables.vector(Tensor::of_floats(value.extras.numbers(key))));
  }
  if (const Quantization& quantization = value.type.quantization; !quantization.empty()) {
    slots.emplace_back(q::scale, tables.vector(Tensor::of_floats(quantization.scales)));
    slots.emplace_back(q::zero_point, tables.integers(quantization.zero_points, DType::int64));
    slots.push_back(Slot::word(q::quantized_dimension, std::max(quantization.axis, 0)));
  }
  return tables.table(slots);  // even if empty: some tools read it without a null check
}

Reference write_blockwise(TableWriter& tables, const BlockwiseDetails& blockwise) {
  namespace f = field::blockwise;
  const Reference details = tables.table({Slot::word(f::scales, blockwise.scales), Slot::word(f::zero_points, -1),
                                          Slot::word(f::block_size, blockwise.block_size)});
  return tables.table(
      {{field::quantization::details, details}, Slot::byte(field::quantization::details_type, kBlockwiseDetails)});
}

Reference write_sparsity(TableWriter& tables, const SparseTensor& sparse) {
  namespace f = field::level;
  std::vector<Reference> levels;
  for (const SparseTensor::Level& level : sparse.levels) {
    std::vector<Slot> slots{Slot::byte(f::format, level.is_compressed ? 1 : 0),
                            Slot::word(f::dense_size, level.dense_size)};
    const auto add_indices = [&](int type_field, int vector_field, const Tensor& indices) {
      const auto dtype = std::ranges::find(kSparseIndexDTypes, indices.dtype());
      slots.push_back(Slot::byte(type_field, dtype - kSparseIndexDTypes.begin() + 1));
      slots.emplace_back(vector_field, tables.table({{0, tables.vector(indices)}}));
    };
    if (level.is_compressed) {
      add_indices(f::segments_type, f::segments, level.segments);
      add_indices(f::indices_type, f::indices, level.indices);
    }
    levels.push_back(tables.table(slots));
  }
  return tables.table({{field::sparsity::traversal_order, tables.integers(sparse.traversal_order)},
                       {field::sparsity::block_map, tables.integers(sparse.block_map)},
                       {field::sparsity::dim_metadata, tables.tables(levels)}});
}

Reference write_variant(TableWriter& tables, const Ints& variant) {
  return tables.tables(
      {tables.table({Slot::byte(field::variant::type, variant.at(0)),
                     Slot::byte(field::variant::has_rank, variant.at(1)),
                     {field::variant::shape, tables.integers({variant.begin() + 2, variant.end()})}})});
}

}  // namespace

Reference write_tensor(TableWriter& tables, Buffers& buffers, const ValueData& value, const Ints& shape,
                       const std::optional<BlockwiseDetails>& blockwise) {
  namespace f = field::tensor;
  const Attributes& extras = value.extras;
  if (extras.has(extra::kUnsupported)) {
    decline("tensor \"{}\" has {}, which cannot be written", value.name, extras.text(extra::kUnsupported));
  }
  std::vector<Slot> slots{
      {f::shape, tables.integers(shape)},
      Slot::word(f::buffer, buffer_of(value, buffers)),
      {f::name, tables.text(value.name)},
      {f::quantization, blockwise ? write_blockwise(tables, *blockwise) : write_quantization(tables, value)}};
  if (!is_known(value.type.shape)) {
    Ints signature;
    for (const Dim size : value.type.shape) signature.push_back(size.is_known() ? size.value() : -1);
    slots.emplace_back(f::shape_signature, tables.integers(signature));
  }
  if (SparseTensor::is_stored(extras))
    slots.emplace_back(f::sparsity, write_sparsity(tables, SparseTensor::load(extras)));
  if (extras.has(extra::kVariant))
    slots.emplace_back(f::variant_tensors, write_variant(tables, extras.integers(extra::kVariant)));
  slots.push_back(Slot::byte(f::type, type_code(value)));
  slots.push_back(Slot::byte(f::is_variable, extras.has(extra::kVariable) ? 1 : 0));
  slots.push_back(Slot::byte(f::has_rank, value.type.ranked ? 1 : 0));
  return tables.table(slots);
}

}  // namespace opfit::tflite
