#include "language/text_interface.h"

#include <algorithm>

#include "passes/edit/real_port.h"

namespace opfit {
namespace {

constexpr int64_t kUnlimited = 1 << 30;
constexpr float kMasked = -1e4F;  // also fits float16

std::optional<int64_t> known(Dim size) { return size.is_known() ? std::optional(size.value()) : std::nullopt; }

// The type's sizes, with `batch` for a dynamic first one and 1 for any other.
Ints shape_for(const Type& type, int64_t batch) {
  Ints shape;
  for (const Dim size : type.shape) shape.push_back(known(size).value_or(shape.empty() ? batch : 1));
  return shape;
}

// Repeats `values` to fill the shape.
template <class T>
Tensor repeated(const std::vector<T>& values, const Ints& shape, const Type& type) {
  std::vector<T> all(element_count(shape));
  for (size_t i = 0; i < all.size(); ++i) all[i] = values[i % values.size()];
  const Tensor tensor = Tensor::of(shape, all);
  return type.is_quantized() ? tensor.real().converted(type.encoding()) : tensor.cast(type.dtype);
}

Tensor start_of(const Tensor& tensor, int axis, int64_t count) {
  Ints shape = tensor.shape();
  require(axis < tensor.rank() && count <= shape[axis], "a cache came back as {}, without the new tokens", shape);
  const Ints strides = strides_of(shape);
  shape[axis] = count;
  return tensor.strided(shape, strides, 0).with_quantization(tensor.quantization());
}

}  // namespace

std::optional<TextInterface> TextInterface::of(const Graph& imported, const InputSpecs& own_inputs) {
  std::optional<TextPorts> ports = find_text_ports(imported);
  return ports ? of(imported, own_inputs, *std::move(ports)) : std::nullopt;
}

std::optional<TextInterface> TextInterface::of(const Graph& imported, const InputSpecs& own_inputs, TextPorts ports) {
  if (ports.tokens >= own_inputs.size()) return std::nullopt;
  TextInterface result;
  result.ports_ = std::move(ports);
  for (const InputSpec& own : own_inputs) {
    const Value x = imported.inputs().at(result.inputs_.size()).value;
    const Encoding stored = encoding_of_input(x);
    result.inputs_.push_back({own.name, x.type().with_encoding({own.type.dtype, stored.quantization})});
  }
  // A file may leave a cache's head size open, but the keys that are added to it tell.
  for (const Cache& cache : result.ports_.caches) {
    if (cache.input >= own_inputs.size()) continue;
    Shape& shape = result.inputs_[cache.input].type.shape;
    for (int axis = 1; axis < std::ssize(shape); ++axis) {
      if (axis != cache.axis) shape[axis] = unify(shape[axis], imported.outputs().at(cache.output).value.dim(axis));
    }
  }
  for (const Value x : imported.output_values()) result.outputs_.push_back(encoding_of_output(x));
  if (const std::optional<size_t> index = result.ports_.logits) {
    const Value logits = imported.outputs()[*index].value;
    const bool has_token_axis = logits.rank() > result.inputs_[result.ports_.tokens].type.rank();
    result.predicts_only_last_ = result.width() != 1 && (!has_token_axis || logits.dim(-2) == 1);
  }
  return result.can_be_fed() ? std::optional(std::move(result)) : std::nullopt;
}

std::optional<TextInterface> TextInterface::of(const Graph& imported) {
  InputSpecs inputs;
  for (const Port& port : imported.inputs()) inputs.push_back({port.name, port.value.type()});
  return of(imported, inputs);
}

bool TextInterface::can_be_fed() const {
  const bool is_padded = width() > 1;
  return batch() > 0 && width() != 0 && !(is_padded && (holds_state() || predicts_only_last_));
}

InputSpecs TextInterface::context_inputs() const {
  InputSpecs found;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (ports_.roles[i] == InputRole::context) found.push_back(inputs_[i]);
  }
  return found;
}

std::vector<size_t> TextInterface::further_outputs() const {
  std::vector<size_t> found;
  const size_t hidden = ports_.roles.size() - inputs_.size();
  for (size_t i = 0; i + hidden < outputs_.size(); ++i) {
    if (i != ports_.logits && std::ranges::count(ports_.caches, i, &Cache::output) == 0) found.push_back(i);
  }
  return found;
}

int64_t TextInterface::batch() const {
  const Type& tokens = inputs_[ports_.tokens].type;
  return tokens.rank() == 1 ? 1 : known(tokens.dim(0)).value_or(1);
}

std::optional<int64_t> TextInterface::width() const { return known(inputs_[ports_.tokens].type.dim(-1)); }

std::optional<int64_t> TextInterface::cache_length() const {
  std::optional<int64_t> shortest;
  for (const Cache& cache : ports_.caches) {
    if (cache.input >= inputs_.size()) continue;
    if (const std::optional<int64_t> length = known(inputs_[cache.input].type.dim(cache.axis)))
      shortest = std::min(shortest.value_or(*length), *length);
  }
  return shortest;
}

int64_t TextInterface::capacity() const {
  return std::min(ports_.most_positions.value_or(kUnlimited),
                  (has_caches() ? cache_length() : width()).value_or(kUnlimited));
}

int64_t TextInterface::longest_text() const { return capacity() - (has_caches() ? width().value_or(1) - 1 : 0); }

bool TextInterface::holds_state() const { return ports_.roles.size() > inputs_.size(); }

bool TextInterface::has_caches_like(const TextInterface& other) const {
  return ports_.roles == other.ports_.roles && !holds_state() && !other.holds_state() &&
         std::ranges::equal(ports_.caches, other.ports_.caches, [&](const Cache& ours, const Cache& theirs) {
           return ours.input == theirs.input && inputs_[ours.input].type == other.inputs_[theirs.input].type;
         });
}

// Tokens, positions or zeros.
Tensor TextInterface::filled(size_t input, const Call& call) const {
  const Type& type = inputs_[input].type;
  const InputRole role = ports_.roles[input];
  Ints shape = shape_for(type, batch());
  const bool is_per_row = role == InputRole::zeros && type.rank() < inputs_[ports_.tokens].type.rank();
  if (type.rank() > 0 && !is_per_row)
    shape.back() = known(type.dim(-1)).value_or(width().value_or(std::ssize(call.tokens)));
  Ints row(shape.empty() ? 1 : shape.back());
  if (role == InputRole::tokens) std::ranges::copy(call.tokens, row.begin());
  if (role == InputRole::positions) row = axis_range(call.past, call.past + std::ssize(row));
  return repeated(row, shape, type);
}

Tensor TextInterface::mask(size_t input, const Call& call) const {
  const Type& type = inputs_[input].type;
  const int64_t count = width().value_or(std::ssize(call.tokens));
  // A model with caches may count its mask's ones to place the new tokens, so there the padding counts too.
  const int64_t end = call.past + (has_caches() ? count : std::ssize(call.tokens));
  const int64_t keys = cache_length().value_or(call.past + count);
  Ints shape = shape_for(type, batch());
  shape.back() = known(type.dim(-1)).value_or(keys);

  const bool is_additive = ports_.roles[input] == InputRole::additive_mask;
  int64_t rows = 1;
  if (is_additive) rows = shape[shape.size() - 2] = known(type.dim(-2)).value_or(count);
  Floats values;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t last = rows > 1 && ports_.logits ? call.past + row : end - 1;
    for (int64_t key = 0; key < shape.back(); ++key) {
      const bool is_seen = key <= last;
      values.push_back(is_additive ? (is_seen ? 0 : kMasked) : static_cast<float>(is_seen));
    }
  }
  return repeated(values, shape, type);
}

Tensor TextInterface::empty_cache(const Cache& cache) const {
  const Type& type = inputs_[cache.input].type;
  Ints shape = shape_for(type, batch());
  shape.at(cache.axis) = known(type.dim(cache.axis)).value_or(0);
  return Tensor::zeros(DType::float32, shape).converted(type.encoding());
}

Tensors TextInterface::inputs_for(const Call& call) const {
  Tensors tensors(inputs_.size());
  size_t fed = 0;
  for (const Cache& cache : ports_.caches) {
    if (cache.input < inputs_.size())
      tensors[cache.input] = call.caches.empty() ? empty_cache(cache) : call.caches.at(fed++);
  }
  size_t contexts = 0;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const InputRole role = ports_.roles[i];
    if (role == InputRole::padding_mask || role == InputRole::additive_mask) {
      tensors[i] = mask(i, call);
    } else if (role == InputRole::context) {
      require(contexts < call.context.size(), "there is no data for the input \"{}\"", inputs_[i].name);
      const auto named = std::ranges::find(call.context, inputs_[i].name, &NamedTensor::name);
      const Tensor& given = (named == call.context.end() ? call.context[contexts] : *named).tensor;
      tensors[i] = given.converted(inputs_[i].type.encoding());
      ++contexts;
    } else if (role != InputRole::cache) {
      tensors[i] = filled(i, call);
    }
  }
  return tensors;
}

Tensor TextInterface::with_scale(const Tensors& outputs, size_t index) const {
  require(index < outputs.size(), "the runtime gives only {} outputs", outputs.size());
  const Tensor& tensor = outputs[index];
  return is_integer(tensor.dtype()) ? tensor.with_quantization(outputs_[index].quantization) : tensor;
}

Tensors TextInterface::caches_after(const Call& call, const Tensors& outputs) const {
  Tensors caches;
  for (const Cache& cache : ports_.caches) {
    if (cache.input >= inputs_.size()) continue;
    const Type& type = inputs_[cache.input].type;
    Tensor next = with_scale(outputs, cache.output).converted(type.encoding());
    const int64_t added = std::ssize(call.tokens);
    if (cache.grows && width() > added) next = start_of(next, cache.axis, call.past + added);  // without the padding
    caches.push_back(std::move(next));
  }
  return caches;
}

Tensors TextInterface::further_outputs_of(const Tensors& outputs) const {
  Tensors further;
  for (const size_t index : further_outputs()) {
    const Tensor tensor = with_scale(outputs, index);
    further.push_back(tensor.quantization().empty() ? tensor : tensor.real());
  }
  return further;
}

Tensor TextInterface::logits_of(const Call& call, const Tensors& outputs) const {
  const Tensor all = with_scale(outputs, ports_.logits.value()).real();
  const int64_t rows = predicts_only_last_ ? 1 : std::ssize(call.tokens);
  const int64_t step = all.rank() == 0 ? 0 : all.shape().back();
  require(
      step >= ports_.vocabulary && all.count() == batch() * step * (predicts_only_last_ ? 1 : width().value_or(rows)),
      "the logits for {} tokens came as {}", call.tokens.size(), all.shape());
  return all.strided({rows, ports_.vocabulary}, {step, 1}, 0);
}

}  // namespace opfit
