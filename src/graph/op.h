#pragma once

#include "graph/tensor.h"

namespace opfit {

class Op;

enum class OpCategory : uint8_t {
  // Computes on real numbers. Its infer() gets float32 in place of a quantized type, and its run() gets float32 in
  // place of quantized, float16 and bfloat16 tensors; the result is rounded to the output's encoding afterwards.
  arithmetic,
  // Only rearranges stored elements, of any dtype, and keeps their quantization.
  movement,
  // Gets its input types and tensors unconverted, and handles quantization itself.
  special,
};

constexpr int kAllInputs = 1 << 30;

struct Traits {
  std::string_view name;
  OpCategory category = OpCategory::arithmetic;
  int min_inputs = 1;
  int max_inputs = 1;
  // How many leading inputs are data rather than, say, indices. Only these are rearranged by a movement op, and
  // transposed when a Transpose is propagated through the op.
  int data_inputs = kAllInputs;
  bool defines_symbols = false;  // an output size depends on the data, so the op introduces a symbol for it
};

// A core op's traits and its type-erased functions. ops/define.h fills it in from the op's own members.
struct OpInfo {
  Traits traits;
  std::shared_ptr<void> (*copy)(const void* op);
  Types (*infer)(const void* op, const Types& inputs);
  Tensors (*run)(const void* op, const Tensors& inputs, const Types& outputs);  // null for control flow
  std::optional<Op> (*permuted)(const void* op, const Perm& perm, const Types& inputs);
  bool (*equal)(const void* a, const void* b);
  std::string (*fields)(const void* op);
  void (*visit_dims)(void* op, const std::function<void(Dim&)>& visit);
};

// A core op is an op of opfit's own, format-independent dialect: a struct of attributes with a static `info`.
template <class T>
concept CoreOp = std::is_same_v<decltype(T::info), const OpInfo>;

// Holds any core op, with its attributes. Immutable and cheap to copy.
class Op {
 public:
  Op();
  template <CoreOp T>
  Op(const T& op) : Op(T::info, &op) {}
  Op(const Op& other);
  Op(Op&& other) noexcept;
  Op& operator=(const Op& other);
  Op& operator=(Op&& other) noexcept;
  ~Op();

  explicit operator bool() const { return info_ != nullptr; }
  const OpInfo* info() const { return info_; }
  const Traits& traits() const { return info_->traits; }

  template <CoreOp T>
  const T* as() const {
    return info_ == &T::info ? static_cast<const T*>(data_.get()) : nullptr;
  }

  // Infers the output types; throws a Refusal for inputs that the op cannot take. An arithmetic op on quantized inputs
  // gives its real results the encoding `result`, or that of its first quantized input.
  Types infer(const Types& inputs, const Encoding& result = {}) const;
  // Runs the reference kernel. All symbols in the op must have been substituted, except those that it defines itself.
  Tensors run(const Tensors& inputs, const Encoding& result = {}) const;
  Tensors run_inferred(const Tensors& inputs, const Types& outputs) const;  // the same, given what infer() returned
  // For transpose propagation: returns the op that, given data inputs transposed by `perm`, yields this op's outputs
  // transposed by `perm`. Returns nullopt if there is none.
  std::optional<Op> permuted(const Perm& perm, const Types& inputs) const;

  Op substituted(const Bindings& bindings) const;
  void collect_symbols(std::vector<Dim>& symbols) const;
  bool operator==(const Op& other) const;

 private:
  Op(const OpInfo& info, const void* op);
  friend std::string to_string(const Op& op);

  const OpInfo* info_ = nullptr;
  std::shared_ptr<void> data_;
};

std::string to_string(const Op& op);

}  // namespace opfit
