#include "graph/tensor.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>

#include "support/error.h"
#include "support/limits.h"
#include "support/platform/file.h"
#include "support/platform/system.h"

namespace opfit {
namespace {

constexpr std::align_val_t kAlignment{64};

struct Deallocate {
  void operator()(void* block) const { operator delete(block, kAlignment); }
};
using Block = std::unique_ptr<void, Deallocate>;

Block allocate(int64_t size) {
  if (!std::in_range<ptrdiff_t>(size)) throw std::bad_alloc();  // with 32-bit addresses
  Block block(operator new(std::max<size_t>(size, 1), kAlignment));
  prefer_huge_pages(block.get(), size);
  return block;
}

void require_length(const Tensor& tensor, Bytes bytes) {
  require(tensor.byte_count() == std::ssize(bytes), "{}{} takes {} bytes, but there are {}", tensor.dtype(),
          tensor.shape(), tensor.byte_count(), bytes.size());
}

template <class T>
Tensor extremes_of(std::span<const T> values) {
  T least = values[0];
  T greatest = values[0];
  for (const T value : values) {  // std::minmax_element is not vectorized
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  return Tensor::of<T>({2}, {least, greatest});
}

}  // namespace

class Tensor::Storage {
 public:
  Storage(const void* data, std::shared_ptr<const void> owner) : data_(data), owner_(std::move(owner)) {}
  explicit Storage(int64_t size) : block_(allocate(size)) { data_ = block_.get(); }
  Storage(std::function<Tensor()> compute, const Tensor& extremes)
      : recipe_(std::make_unique<Recipe>(Recipe{std::move(compute), extremes})), pending_(true) {}

  // Most constants of a large graph are scalars, shapes and axes. Those share one allocation with their Storage.
  static std::shared_ptr<Storage> of_size(int64_t size) {
    constexpr int64_t kSmall = 64;
    if (size > kSmall) return std::make_shared<Storage>(size);
    struct Small {
      alignas(std::max_align_t) std::array<std::byte, kSmall> bytes{};
      Storage storage{bytes.data(), nullptr};
    };
    std::shared_ptr<Small> small = std::make_shared<Small>();
    Storage* storage = &small->storage;
    return {std::move(small), storage};
  }

  bool is_pending() const { return pending_; }
  const Tensor* known_extremes() const { return recipe_ && recipe_->extremes ? &recipe_->extremes : nullptr; }

  const void* data() {
    if (pending_) compute();
    return data_;
  }

  const void* aligned(int64_t size, size_t alignment) {
    if ((reinterpret_cast<uintptr_t>(data()) & (alignment - 1)) == 0) return data_;
    const std::lock_guard lock(mutex_);
    if (!block_) {
      block_ = allocate(size);
      std::memcpy(block_.get(), data_, size);
    }
    return block_.get();
  }

  // Computes deferred elements without caching them. Returns a null tensor if they are already in memory.
  Tensor computed_aside() {
    if (!pending_) return {};
    const std::lock_guard lock(mutex_);
    return pending_ ? recipe_->compute() : Tensor();
  }

 private:
  struct Recipe {
    std::function<Tensor()> compute;
    Tensor extremes;
  };

  void compute() {
    const std::lock_guard lock(mutex_);
    if (!pending_) return;
    const Tensor result = recipe_->compute();
    data_ = result.bytes().data();
    owner_ = result.storage_;
    recipe_->compute = nullptr;
    pending_ = false;
  }

  const void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  Block block_;  // the elements, or an aligned copy of those that `owner_` holds
  std::unique_ptr<Recipe> recipe_;
  std::atomic<bool> pending_ = false;
  std::mutex mutex_;
};

Tensor::Tensor() = default;
Tensor::Tensor(const Tensor& other) = default;
Tensor::Tensor(Tensor&& other) noexcept = default;
Tensor& Tensor::operator=(const Tensor& other) = default;
Tensor& Tensor::operator=(Tensor&& other) noexcept = default;
Tensor::~Tensor() = default;

Tensor::Tensor(DType dtype, Ints shape) : dtype_(dtype), shape_(std::move(shape)), count_(element_count(shape_)) {
  require(count_ <= limits::kTensorBytes && count_ * byte_size(dtype) <= limits::kTensorBytes,
          "a tensor of {}{} is above the limit of {} GB", dtype, shape_, limits::kTensorBytes >> 30);
}

Tensor Tensor::uninitialized(DType dtype, Ints shape) {
  Tensor result(dtype, std::move(shape));
  result.storage_ = Storage::of_size(result.byte_count());
  return result;
}

Tensor Tensor::uninitialized(const Type& type) {
  Tensor result = uninitialized(type.dtype, to_ints(type.shape));
  result.quantization_ = type.quantization;
  return result;
}

Tensor Tensor::zeros(DType dtype, Ints shape) {
  Tensor result = uninitialized(dtype, std::move(shape));
  std::memset(result.writable_bytes().data(), 0, result.byte_count());
  return result;
}

Tensor Tensor::full(DType dtype, Ints shape, double value) {
  const Tensor element = of<double>({}, {value}).cast(dtype);
  return shape.empty() ? element : element.strided(shape, Ints(shape.size(), 0), 0);
}

Tensor Tensor::of_floats(const std::vector<float>& values) { return of({std::ssize(values)}, values); }

Tensor Tensor::copy_of(DType dtype, Ints shape, Bytes bytes) {
  Tensor result(dtype, std::move(shape));
  require_length(result, bytes);
  result.storage_ = Storage::of_size(result.byte_count());
  std::copy(bytes.begin(), bytes.end(), result.writable_bytes().begin());
  return result;
}

Tensor Tensor::view(DType dtype, Ints shape, Bytes bytes, std::shared_ptr<const void> owner) {
  Tensor result(dtype, std::move(shape));
  require_length(result, bytes);
  if (bytes.empty()) return uninitialized(dtype, result.shape_);  // so that the data is never null
  result.storage_ = std::make_shared<Storage>(bytes.data(), std::move(owner));
  return result;
}

Tensor Tensor::deferred(const Type& type, std::function<Tensor()> compute, const Tensor& extremes) {
  Tensor result(type.dtype, to_ints(type.shape));
  result.quantization_ = type.quantization;
  result.storage_ = std::make_shared<Storage>(std::move(compute), extremes);
  return result;
}

Type Tensor::type() const { return {dtype_, to_shape(shape_), quantization_}; }

const void* Tensor::aligned_data(size_t element_size) const {
  require(storage_ && !is_four_bit(dtype_) && element_size == static_cast<size_t>(byte_size(dtype_)),
          "a tensor of {} is read as another kind", dtype_);
  return storage_->aligned(byte_count(), std::min<size_t>(element_size, 8));
}

Bytes Tensor::bytes() const {
  if (!storage_) return {};
  return {static_cast<const std::byte*>(storage_->data()), static_cast<size_t>(byte_count())};
}

std::span<std::byte> Tensor::writable_bytes() { return {const_cast<std::byte*>(bytes().data()), bytes().size()}; }

void Tensor::stream(const std::function<void(Bytes)>& consume) const {
  const Tensor aside = storage_ ? storage_->computed_aside() : Tensor();
  consume(aside ? aside.bytes() : bytes());
}

void Tensor::write_to(Sink& sink) const {
  stream([&](Bytes part) { sink.write(part); });
}

bool Tensor::is_pending() const { return storage_ && storage_->is_pending(); }

std::vector<float> Tensor::floats() const {
  const Tensor wide = real();
  return {wide.values<float>().begin(), wide.values<float>().end()};
}

double Tensor::item() const {
  if (count_ != 1) decline("a single value is needed, but there is {}", type());
  return converted({.dtype = DType::float64}).values<double>()[0];
}

std::optional<double> Tensor::uniform() const {
  if (count_ == 0) return std::nullopt;
  if (quantization_.is_per_axis()) return real().uniform();
  if (is_four_bit(dtype_)) return widened().uniform();
  const Bytes all = bytes();
  const size_t size = byte_size(dtype_);
  if (std::memcmp(all.data(), all.data() + size, all.size() - size) != 0) return std::nullopt;
  return copy_of(dtype_, {}, all.first(size)).with_quantization(quantization_).item();
}

Tensor Tensor::extremes() const {
  if ((dtype_ != DType::int8 && dtype_ != DType::uint8) || quantization_.is_per_axis() || count_ == 0) return {};
  const Tensor* known = storage_->known_extremes();
  if (known && known->dtype_ == dtype_) return known->with_quantization(quantization_);
  const Tensor found = dtype_ == DType::int8 ? extremes_of(values<int8_t>()) : extremes_of(values<uint8_t>());
  return found.with_quantization(quantization_);
}

Tensor Tensor::reshaped(Ints shape) const {
  require(element_count(shape) == count_, "{} cannot be reshaped to {}", shape_, shape);
  Tensor result(dtype_, std::move(shape));
  result.storage_ = storage_;
  result.quantization_ = quantization_.is_per_axis()
                             ? opfit::reshaped(quantization_, to_shape(shape_), to_shape(result.shape_))
                             : quantization_;
  return result;
}

Tensor Tensor::transposed(const Perm& perm) const {
  require(perm.rank() == rank(), "the order {} does not suit rank {}", perm, rank());
  return strided(perm.apply(shape_), perm.apply(strides_of(shape_)), 0)
      .with_quantization(permuted(quantization_, perm));
}

Tensor Tensor::with_quantization(Quantization quantization) const {
  if (quantization.is_per_axis()) {
    require(quantization.axis < rank() && shape_[quantization.axis] == std::ssize(quantization.scales),
            "{} do not suit the shape {}", quantization, shape_);
  } else {
    require(quantization.scales.size() <= 1, "{} scales have no axis", quantization.scales.size());
  }
  require(quantization.scales.size() == quantization.zero_points.size(), "scales and zero points differ in number");
  Tensor result = *this;
  result.quantization_ = std::move(quantization);
  return result;
}

Tensor Tensor::viewed_as(DType dtype, Ints shape) const {
  Tensor result(dtype, std::move(shape));
  require(result.byte_count() == byte_count(), "{} cannot be read as {}{}", type(), dtype, result.shape_);
  result.storage_ = storage_;
  return result;
}

bool Tensor::operator==(const Tensor& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_ || quantization_ != other.quantization_) return false;
  return storage_ == other.storage_ || std::memcmp(bytes().data(), other.bytes().data(), byte_count()) == 0;
}

Ints strides_of(const Ints& shape) {
  Ints strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Quantization reshaped(const Quantization& quantization, const Shape& from, const Shape& to) {
  if (!quantization.is_per_axis()) return quantization;
  const Dim size = from.at(quantization.axis);
  const Dim before = product({from.begin(), from.begin() + quantization.axis});
  Dim seen = 1;
  for (size_t axis = 0; axis < to.size(); seen = seen * to[axis++]) {
    if (seen == before && to[axis] == size) {
      return {quantization.scales, quantization.zero_points, static_cast<int>(axis)};
    }
  }
  decline("reshaping {} to {} would split or merge axis {}, which has its own scales", from, to, quantization.axis);
}

Quantization permuted(const Quantization& quantization, const Perm& perm) {
  if (!quantization.is_per_axis()) return quantization;
  return {quantization.scales, quantization.zero_points, perm.position_of(quantization.axis)};
}

std::string to_string(const Tensor& tensor) {
  constexpr int64_t kShown = 8;
  if (!tensor) return "none";
  if (!is_computable(tensor.dtype()) || tensor.is_pending()) return to_string(tensor.type());
  const Tensor first = tensor.strided({std::min(tensor.count(), kShown)}, {1}, 0).cast(DType::float64);
  std::vector<std::string> parts;
  for (const double value : first.values<double>()) parts.push_back(fmt::format("{:.7g}", value));
  if (tensor.count() > kShown) parts.emplace_back("...");
  return fmt::format("{}{{{}}}", tensor.type(), join(parts, ","));
}

}  // namespace opfit
