#include "graph/op.h"

#include <algorithm>

#include "support/error.h"
#include "support/limits.h"

namespace opfit {
namespace {

bool is_computed_in_float32(const Type& type) { return type.is_quantized() || is_half(type.dtype); }

void check_inputs(const Traits& traits, const Types& inputs) {
  require(std::ssize(inputs) >= traits.min_inputs && std::ssize(inputs) <= traits.max_inputs,
          "{} cannot take {} inputs", traits.name, inputs.size());
  for (const Type& type : inputs) {
    require(type.is_complete(), "the type of an input is not known");
    require(is_computable(type.dtype) || (is_integer(type.dtype) && traits.category != OpCategory::arithmetic),
            "{} tensors are not supported", type.dtype);
  }
}

void check_outputs(const Types& outputs) {
  for (const Type& type : outputs) {
    require(type.rank() <= limits::kRank, "rank {} is above the limit of {}", type.rank(), limits::kRank);
    for (const Dim dim : type.shape) require(dim.high() >= 0, "the result would have the shape {}", type.shape);
  }
}

}  // namespace

Op::Op() = default;
Op::Op(const OpInfo& info, const void* op) : info_(&info), data_(info.copy(op)) {}
Op::Op(const Op& other) = default;
Op::Op(Op&& other) noexcept = default;
Op& Op::operator=(const Op& other) = default;
Op& Op::operator=(Op&& other) noexcept = default;
Op::~Op() = default;

Types Op::infer(const Types& inputs, const Encoding& result) const {
  check_inputs(traits(), inputs);
  const auto quantized = std::find_if(inputs.begin(), inputs.end(), [](const Type& t) { return t.is_quantized(); });
  if (traits().category != OpCategory::arithmetic || quantized == inputs.end()) {
    Types outputs = info_->infer(data_.get(), inputs);
    check_outputs(outputs);
    return outputs;
  }

  Types real;
  real.reserve(inputs.size());
  for (const Type& type : inputs) {
    require(!is_float(type.dtype), "{} has both quantized and float inputs", traits().name);
    real.push_back(type.dequantized());
  }
  Types outputs = infer(real);
  for (Type& type : outputs) {
    if (is_float(type.dtype)) type = type.with_encoding(result.quantization.empty() ? quantized->encoding() : result);
  }
  return outputs;
}

Tensors Op::run(const Tensors& inputs, const Encoding& result) const {
  require(info_->run != nullptr, "{} needs the engine", traits().name);
  Types types;
  for (const Tensor& tensor : inputs) types.push_back(tensor.type());
  return run_inferred(inputs, infer(types, result));
}

Tensors Op::run_inferred(const Tensors& inputs, const Types& outputs) const {
  if (traits().category != OpCategory::arithmetic) {
    Tensors results = info_->run(data_.get(), inputs, outputs);
    for (size_t i = 0; i < results.size(); ++i) {
      const Quantization& wanted = outputs[i].quantization;
      if (!wanted.empty() || !results[i].quantization().empty()) results[i] = results[i].with_quantization(wanted);
    }
    return results;
  }

  const auto needs_float32 = [](const Tensor& x) { return !x.quantization().empty() || is_half(x.dtype()); };
  Tensors results;
  if (std::ranges::any_of(inputs, needs_float32) || std::ranges::any_of(outputs, is_computed_in_float32)) {
    Tensors real_inputs;
    for (const Tensor& input : inputs) real_inputs.push_back(needs_float32(input) ? input.real() : input);
    Types real_outputs;
    for (const Type& y : outputs) real_outputs.push_back(is_computed_in_float32(y) ? y.with_dtype(DType::float32) : y);
    results = info_->run(data_.get(), real_inputs, real_outputs);
  } else {
    results = info_->run(data_.get(), inputs, outputs);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const bool is_ready =
        results[i].dtype() == outputs[i].dtype && results[i].quantization() == outputs[i].quantization;
    if (!is_ready) results[i] = results[i].converted(outputs[i].encoding());
  }
  return results;
}

std::optional<Op> Op::permuted(const Perm& perm, const Types& inputs) const {
  return info_->permuted(data_.get(), perm, inputs);
}

Op Op::substituted(const Bindings& bindings) const {
  if (bindings.empty()) return *this;
  Op result(*info_, data_.get());
  info_->visit_dims(result.data_.get(), [&](Dim& dim) { dim = dim.substituted(bindings); });
  return result;
}

void Op::collect_symbols(std::vector<Dim>& symbols) const {
  info_->visit_dims(data_.get(), [&](const Dim& dim) { dim.collect_symbols(symbols); });
}

bool Op::operator==(const Op& other) const {
  return info_ == other.info_ && (data_ == other.data_ || info_->equal(data_.get(), other.data_.get()));
}

std::string to_string(const Op& op) {
  return op ? fmt::format("{}{{{}}}", op.traits().name, op.info_->fields(op.data_.get())) : "none";
}

}  // namespace opfit
