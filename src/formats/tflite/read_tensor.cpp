#include "formats/tflite/read_tensor.h"

#include <algorithm>
#include <cmath>

#include "formats/tflite/extras.h"
#include "formats/tflite/schema.h"
#include "formats/tflite/sparse.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/words.h"

namespace opfit::tflite {
namespace {

Shape read_shape(const Table& tensor, Role role, Attributes& extras) {
  const Ints sizes = tensor.integers(field::tensor::shape);
  require(std::ssize(sizes) <= limits::kRank, "its rank {} is above the limit of {}", sizes.size(), limits::kRank);
  Ints signature = tensor.integers(field::tensor::shape_signature);
  if (signature.size() != sizes.size() || role == Role::stored) signature = sizes;

  Shape shape;
  Ints placeholder;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const bool is_dynamic = signature[axis] == -1 || sizes[axis] == -1;
    require(sizes[axis] >= -1 && (!is_dynamic || role != Role::stored), "its shape is {}", sizes);
    shape.push_back(!is_dynamic ? Dim(sizes[axis]) : role == Role::input ? Dim::input_symbol() : Dim::symbol());
    placeholder.push_back(sizes[axis] < 0 ? 1 : sizes[axis]);
  }
  element_count(placeholder);  // refuses an overflow
  if (!is_known(shape)) extras.set({extra::kPlaceholder, placeholder});
  return shape;
}

Quantization read_quantization(const Table& record, const Type& type, Attributes& extras) {
  namespace q = field::quantization;
  if (record.has(q::min)) extras.set({extra::kMin, record.floats(q::min)});
  if (record.has(q::max)) extras.set({extra::kMax, record.floats(q::max)});
  if (record.scalar<uint8_t>(q::details_type) != 0)
    extras.set({extra::kUnsupported, "a kind of blockwise or custom quantization that opfit lacks"});

  Floats scales = record.floats(q::scale);
  if (scales.empty() || scales == Floats{0} || !(is_integer(type.dtype) || type.dtype == DType::opaque)) return {};
  require(std::all_of(scales.begin(), scales.end(), [](float scale) { return std::isfinite(scale) && scale >= 0; }),
          "it has a scale that is negative or not finite");
  Ints zero_points = record.integers(q::zero_point, DType::int64);
  if (zero_points.size() <= 1) zero_points.assign(scales.size(), zero_points.empty() ? 0 : int64_t{zero_points[0]});
  require(zero_points.size() == scales.size(), "it has {} scales and {} zero points", scales.size(),
          zero_points.size());
  for (const int64_t zero_point : zero_points) {
    require(zero_point == static_cast<int32_t>(zero_point), "its zero point {} does not fit 32 bits", zero_point);
  }
  if (scales.size() == 1) return Quantization::per_tensor(scales[0], zero_points[0]);

  // Older converters give a bias the axis of its weights.
  const int axis = type.rank() == 1 ? 0 : record.scalar<int32_t>(q::quantized_dimension);
  require(axis >= 0 && axis < type.rank() && may_equal(type.shape[axis], std::ssize(scales)),
          "its {} scales do not suit axis {} of {}", scales.size(), axis, type.shape);
  return Quantization::per_axis(std::move(scales), std::move(zero_points), axis);
}

void describe_opaque(const Table& tensor, int code, Attributes& extras) {
  const bool is_named = code >= 0 && code < std::ssize(tensor_type_names());
  const std::string name = is_named ? lowercase(tensor_type_names()[code]) : fmt::format("type {}", code);
  extras.set({extra::kElement, name});
  extras.set({extra::kTensorType, code});

  const std::vector<Table> variants = tensor.tables(field::tensor::variant_tensors);
  if (variants.size() > 1) extras.set({extra::kUnsupported, "several variant types"});
  if (variants.size() != 1) return;
  Ints variant = variants[0].integers(field::variant::shape);
  variant.insert(variant.begin(), {variants[0].scalar<int8_t>(field::variant::type),
                                   variants[0].flag(field::variant::has_rank) ? 1 : 0});
  extras.set({extra::kVariant, variant});
}

// LiteRT starts int8 state at its zero point, and any other with all bytes zero.
Tensor initial_state(const Type& type) {
  const bool has_offset = type.dtype == DType::int8 && type.quantization.scales.size() == 1;
  return Tensor::deferred(type, [type, has_offset] {
    const Ints shape = to_ints(type.shape);
    return has_offset ? Tensor::full(type.dtype, shape, static_cast<double>(type.quantization.zero_point()))
                      : Tensor::zeros(type.dtype, shape);
  });
}

}  // namespace

TensorReader::TensorReader(const MappedFile& file, const Table& model)
    : file_(file), buffers_(model.tables(field::buffers)) {}

Bytes TensorReader::contents(uint32_t buffer) const {
  if (buffer == 0 && buffers_.empty()) return {};
  require(buffer < buffers_.size(), "it names buffer {}, but there are {}", buffer, buffers_.size());
  const Table& table = buffers_[buffer];
  const auto offset = table.scalar<uint64_t>(field::buffer::offset);
  return offset > 1 ? file_.range(offset, table.scalar<uint64_t>(field::buffer::size))
                    : table.elements(field::buffer::data);
}

ValueData TensorReader::read(const Table& tensor, Role role) const {
  ValueData value{.name = tensor.text(field::tensor::name)};
  try {
    const int code = tensor.scalar<uint8_t>(field::tensor::type);
    value.type = {dtype_of_tensor_type(code), read_shape(tensor, role, value.extras)};
    value.type.quantization = read_quantization(tensor.table(field::tensor::quantization), value.type, value.extras);
    value.type.ranked = role != Role::custom_result || value.type.rank() > 0 || tensor.flag(field::tensor::has_rank);
    if (value.type.dtype == DType::opaque) describe_opaque(tensor, code, value.extras);
    if (role == Role::stored) value.constant = stored(tensor, value.type, value.extras);
  } catch (const Refusal& refusal) {
    decline("tensor \"{}\": {}", value.name, refusal.what());
  }
  return value;
}

Tensor TensorReader::stored(const Table& tensor, const Type& type, Attributes& extras) const {
  require(tensor.scalar<uint32_t>(field::tensor::external_buffer) == 0,
          "its data is in another file, which is not supported");
  if (tensor.flag(field::tensor::is_variable)) {
    extras.set({extra::kVariable, 1});
    return initial_state(type);
  }
  const Bytes data = contents(tensor.scalar<uint32_t>(field::tensor::buffer));
  if (type.dtype == DType::opaque) {
    extras.set({extra::kBytes, bytes(data)});
    return initial_state(type);
  }
  if (const Table sparsity = tensor.table(field::tensor::sparsity)) return sparse(sparsity, type, data, extras);
  require(!data.empty() || type.count() == 0, "it has no data, and no earlier op computes it");

  // The runtime accepts a buffer that is longer than its tensor.
  const int64_t count = std::min<int64_t>(type.count().value(), 2 * std::ssize(data));
  const Bytes used = data.first(std::min<size_t>(data.size(), byte_count(type.dtype, count)));
  const Tensor elements = Tensor::view(type.dtype, to_ints(type.shape), used, file_.mapping());
  if (type.dtype == DType::boolean) return bytes(used).cast(DType::boolean).reshaped(elements.shape());
  return elements.with_quantization(type.quantization);
}

Tensor TensorReader::sparse(const Table& sparsity, const Type& type, Bytes data, Attributes& extras) const {
  require(is_computable(type.dtype), "sparse {} tensors are not supported", type.dtype);
  SparseTensor encoded{
      .traversal_order = sparsity.integers(field::sparsity::traversal_order),
      .block_map = sparsity.integers(field::sparsity::block_map),
      .values = Tensor::view(type.dtype, {std::ssize(data) / byte_size(type.dtype)}, data, file_.mapping())};
  for (const Table& table : sparsity.tables(field::sparsity::dim_metadata)) {
    namespace f = field::level;
    SparseTensor::Level level{table.flag(f::format), table.scalar<int32_t>(f::dense_size)};
    if (level.is_compressed) {
      level.segments = index_vector(table.scalar<uint8_t>(f::segments_type), table.table(f::segments));
      level.indices = index_vector(table.scalar<uint8_t>(f::indices_type), table.table(f::indices));
    }
    encoded.levels.push_back(std::move(level));
  }
  Tensor dense = encoded.dense(type);
  encoded.store(extras);
  return dense;
}

Tensor TensorReader::index_vector(uint8_t type, const Table& holder) const {
  require(type >= 1 && type <= kSparseIndexDTypes.size(), "its sparse indices have the unknown type {}", int{type});
  const DType dtype = kSparseIndexDTypes[type - 1];
  const Bytes data = holder.elements(0, byte_size(dtype));
  holder.spend(std::ssize(data));
  return Tensor::view(dtype, {std::ssize(data) / byte_size(dtype)}, data, file_.mapping());
}

}  // namespace opfit::tflite
