#pragma once

#include <functional>
#include <memory>
#include <span>

#include "graph/perm.h"
#include "graph/type.h"
#include "support/bytes.h"

namespace opfit {

class Sink;

template <class T>
constexpr DType dtype_of() {
  if (std::is_same_v<T, float>) return DType::float32;
  if (std::is_same_v<T, double>) return DType::float64;
  if (std::is_same_v<T, bool>) return DType::boolean;
  constexpr bool kSigned = std::is_signed_v<T>;
  if (sizeof(T) == 1) return kSigned ? DType::int8 : DType::uint8;
  if (sizeof(T) == 2) return kSigned ? DType::int16 : DType::uint16;
  if (sizeof(T) == 4) return kSigned ? DType::int32 : DType::uint32;
  return kSigned ? DType::int64 : DType::uint64;
}

// A row-major array. Copies share their elements, so write only to a tensor that you have just made. The elements may
// be a view into a mapped file, or be deferred: computed when they are first read.
class Tensor {
 public:
  Tensor();  // no tensor: false in a condition
  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(const Tensor& other);
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();

  static Tensor uninitialized(DType dtype, Ints shape);
  static Tensor uninitialized(const Type& type);  // with the type's quantization
  static Tensor zeros(DType dtype, Ints shape);
  static Tensor full(DType dtype, Ints shape, double value);
  static Tensor scalar(DType dtype, double value) { return full(dtype, {}, value); }
  static Tensor of_ints(const Ints& values, DType dtype = DType::int64);  // rank 1
  static Tensor of_floats(const std::vector<float>& values);              // rank 1
  // These two refuse bytes of the wrong length. A view need not be aligned; `owner` keeps it alive.
  static Tensor copy_of(DType dtype, Ints shape, Bytes bytes);
  static Tensor view(DType dtype, Ints shape, Bytes bytes, std::shared_ptr<const void> owner);
  // If given, `extremes` is what extremes() will return, so that it need not compute the elements.
  static Tensor deferred(const Type& type, std::function<Tensor()> compute, const Tensor& extremes = {});
  template <class T>
  static Tensor of(Ints shape, const std::vector<T>& values) {
    return copy_of(dtype_of<T>(), std::move(shape), std::as_bytes(std::span(values)));
  }

  explicit operator bool() const { return storage_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t count() const { return count_; }
  int64_t byte_count() const { return opfit::byte_count(dtype_, count_); }
  const Quantization& quantization() const { return quantization_; }
  Type type() const;

  // T must have the element's size, so 4-bit values must be cast first. The data is aligned for T.
  template <class T>
  std::span<const T> values() const {
    return {static_cast<const T*>(aligned_data(sizeof(T))), static_cast<size_t>(count_)};
  }
  template <class T>
  std::span<T> writable() {
    return {static_cast<T*>(const_cast<void*>(aligned_data(sizeof(T)))), static_cast<size_t>(count_)};
  }
  Bytes bytes() const;  // perhaps not aligned
  std::span<std::byte> writable_bytes();
  // For file writers: passes the bytes to `consume` without keeping them in memory afterwards.
  void stream(const std::function<void(Bytes)>& consume) const;
  void write_to(Sink& sink) const;

  Ints ints() const;                      // stored values, of any dtype
  std::vector<float> floats() const;      // real values: dequantized where quantized
  double item() const;                    // the real value of a one-element tensor; refuses any other
  std::optional<double> uniform() const;  // the real value, if all elements are equal

  // The least and the greatest stored value, with this tensor's encoding. Null unless the elements are int8 or uint8,
  // with at most one scale, and there are some.
  Tensor extremes() const;

  Tensor reshaped(Ints shape) const;  // shares the elements; a per-axis quantization follows its axis or refuses
  Tensor transposed(const Perm& perm) const;
  // Element (i, j, ...) of the result is element offset + i * strides[0] + j * strides[1] ... of this tensor. Bounds
  // are not checked. The result is not quantized.
  Tensor strided(const Ints& shape, const Ints& strides, int64_t offset) const;
  Tensor with_quantization(Quantization quantization) const;  // same stored values
  Tensor viewed_as(DType dtype, Ints shape) const;            // shares the bytes, which must be as many; not quantized

  // Converts the stored values, as in C: integers wrap; floats round toward zero, saturate, and turn NaN into 0.
  Tensor cast(DType dtype) const;
  // Keeps the real values: dequantizes, then quantizes (ties to even, saturating) or casts.
  Tensor converted(const Encoding& encoding) const;
  Tensor widened() const;  // 4-bit values in a byte each, with their quantization; any other tensor as it is
  Tensor real() const { return converted({.dtype = DType::float32}); }

  bool operator==(const Tensor& other) const;  // same type and bytes
  bool is_pending() const;                     // deferred, and not yet read
  bool shares_elements_with(const Tensor& other) const { return storage_ == other.storage_; }

 private:
  class Storage;
  Tensor(DType dtype, Ints shape);
  const void* aligned_data(size_t element_size) const;

  DType dtype_ = DType::unknown;
  Ints shape_;
  int64_t count_ = 0;
  Quantization quantization_;
  std::shared_ptr<Storage> storage_;
};

using Tensors = std::vector<Tensor>;

Ints strides_of(const Ints& shape);
// Moves a per-axis quantization to its axis's position after a reshape; refuses if that axis is split or merged.
Quantization reshaped(const Quantization& quantization, const Shape& from, const Shape& to);
Quantization permuted(const Quantization& quantization, const Perm& perm);
std::string to_string(const Tensor& tensor);  // its type and first few values

}  // namespace opfit
