#include "verify/io_map.h"

#include <algorithm>

#include "ops/movement.h"
#include "passes/edit/real_port.h"
#include "support/words.h"

namespace opfit {
namespace {

bool computes(const Preprocessing& steps) { return !steps.mean.empty() || !steps.scale.empty(); }

bool is_recoded(const PortChange& change) {
  if (change.before.dtype == DType::unknown || change.after.dtype == DType::unknown) return false;
  if (change.before.dtype != change.after.dtype) return true;
  return !change.before.quantization.empty() && !change.after.quantization.empty() && change.before != change.after;
}

Tensor reversed(const Tensor& x, int axis) {
  if (x.count() == 0) return x;
  Ints strides = strides_of(x.shape());
  const int64_t offset = (x.shape().at(axis) - 1) * strides[axis];
  strides[axis] = -strides[axis];
  return x.strided(x.shape(), strides, offset).with_quantization(x.quantization());
}

// (x - mean) / scale, or the x that gives these values.
Tensor normalized(const Tensor& x, const Preprocessing& steps, bool undo) {
  std::vector<float> values = x.floats();
  const int64_t stride = steps.channel_axis ? strides_of(x.shape()).at(*steps.channel_axis) : 1;
  const auto of_channel = [&](const Floats& numbers, size_t i, float fallback) {
    return numbers.empty() ? fallback : numbers[i / stride % numbers.size()];
  };
  for (size_t i = 0; i < values.size(); ++i) {
    const float mean = of_channel(steps.mean, i, 0);
    const float scale = of_channel(steps.scale, i, 1);
    values[i] = undo ? values[i] * scale + mean : (values[i] - mean) / scale;
  }
  return Tensor::of(x.shape(), values);
}

bool may_match(const Shape& a, const Shape& b) { return std::equal(a.begin(), a.end(), b.begin(), b.end(), may_equal); }

std::optional<Perm> layout_change(const Type& from, const Type& to) {
  if (!from.ranked || !to.ranked || from.rank() < 3 || may_match(from.shape, to.shape)) return std::nullopt;
  for (const Perm& perm : {Perm::to_channels_last(from.rank()), Perm::to_channels_first(from.rank())}) {
    if (may_match(perm.apply(from.shape), to.shape)) return perm;
  }
  return std::nullopt;
}

// With fully dynamic heights and widths, [N,3,H,W] may match [N,H,W,3]; the place of the one fixed size tells.
std::optional<Perm> dynamic_layout_change(const Type& from, const Type& to) {
  if (!from.ranked || !to.ranked || from.rank() < 4 || from.rank() != to.rank()) return std::nullopt;
  const auto is_first = [](const Type& type) { return type.dim(1).is_known() && !type.dim(-1).is_known(); };
  const auto is_last = [](const Type& type) { return type.dim(-1).is_known() && !type.dim(1).is_known(); };
  if (is_first(from) && is_last(to) && from.dim(1) == to.dim(-1)) return Perm::to_channels_last(from.rank());
  if (is_last(from) && is_first(to) && from.dim(-1) == to.dim(1)) return Perm::to_channels_first(from.rank());
  return std::nullopt;
}

template <class Spec>
std::vector<PortChange> paired(const std::vector<Spec>& from, const std::vector<Spec>& to, Strings& notes) {
  const size_t count = std::min(from.size(), to.size());
  std::vector<size_t> places(count);
  for (size_t i = 0; i < count; ++i) {
    const auto named = std::find_if(to.begin(), to.end(), [&](const Spec& port) { return port.name == from[i].name; });
    places[i] = named - to.begin();
  }
  const Ints in_order = axis_range(0, static_cast<int64_t>(count));
  const bool by_name = std::is_permutation(places.begin(), places.end(), in_order.begin());

  std::vector<PortChange> changes;
  for (size_t i = 0; i < count; ++i) {
    PortChange& change = changes.emplace_back(PortChange{.index = by_name ? places[i] : i});
    const Spec& other = to[change.index];
    change.perm = layout_change(from[i].type, other.type);
    if (!change.perm) change.perm = dynamic_layout_change(from[i].type, other.type);
    if (other.name != from[i].name)
      notes.push_back(fmt::format("\"{}\" is paired with \"{}\"", from[i].name, other.name));
    if (change.perm)
      notes.push_back(fmt::format("\"{}\" is transposed by {} between the two", other.name, *change.perm));
  }
  return changes;
}

Tensor joined_pieces(const PortChange& change, const Tensors& outputs) {
  Tensors pieces;
  for (const Encoding& encoding : change.pieces)
    pieces.push_back(outputs.at(change.index + pieces.size()).with_quantization(encoding.quantization).real());
  return Op(Concat{change.split_axis}).run(pieces)[0];
}

}  // namespace

bool PortChange::is_plain() const {
  return !perm && pieces.empty() && !is_recoded(*this) && !computes(preprocessing) && !preprocessing.reverse_channels;
}

Tensor PortChange::forward(const Tensor& old_value) const {
  Tensor x = old_value.with_quantization(before.quantization);
  if (computes(preprocessing)) x = normalized(x, preprocessing, true);
  if (preprocessing.reverse_channels) x = reversed(x, preprocessing.channel_axis.value());
  if (perm) x = x.transposed(*perm);
  return computes(preprocessing) || is_recoded(*this) ? x.converted(after) : x;
}

Tensor PortChange::backward(const Tensor& new_value) const {
  if (is_plain() || (perm && perm->rank() != new_value.rank())) return new_value;
  const bool converts = computes(preprocessing) || is_recoded(*this);
  Tensor x = new_value.with_quantization(converts ? after.quantization : Quantization());
  if (perm) x = x.transposed(perm->inverse());
  if (preprocessing.reverse_channels) x = reversed(x, preprocessing.channel_axis.value());
  if (computes(preprocessing)) x = normalized(x, preprocessing, false);
  return converts ? x.converted(before) : x;
}

IoMap IoMap::identity(size_t input_count, size_t output_count) {
  IoMap io_map;
  for (size_t i = 0; i < input_count; ++i) io_map.inputs.push_back({i});
  for (size_t i = 0; i < output_count; ++i) io_map.outputs.push_back({i});
  return io_map;
}

IoMap IoMap::between(const ModelUnderTest& reference, const ModelUnderTest& other) {
  const int64_t extra = std::ssize(other.inputs) - std::ssize(reference.inputs);
  const ModelUnderTest& larger = extra > 0 ? other : reference;
  const bool extra_is_state =
      std::all_of(larger.inputs.end() - std::abs(extra), larger.inputs.end(),
                  [](const auto& input) { return input.type.dtype == DType::float32 && input.type.is_static(); });
  const bool lacks_ports = extra < 0 && !other.has_hidden_state();
  if (!extra_is_state || lacks_ports || extra != std::ssize(other.outputs) - std::ssize(reference.outputs)) {
    decline("{} has {} and {}, but {} has {} and {}", reference.path.string(),
            counted(reference.inputs.size(), "input"), counted(reference.outputs.size(), "output"), other.path.string(),
            counted(other.inputs.size(), "input"), counted(other.outputs.size(), "output"));
  }

  IoMap io_map;
  if (extra != 0) {
    io_map.notes.push_back(
        fmt::format("{} has {} more, taken to be state that starts at zero and that its last outputs feed",
                    larger.path.string(), counted(std::abs(extra), "input")));
  }
  io_map.inputs = paired(reference.inputs, other.inputs, io_map.notes);
  io_map.outputs = paired(reference.outputs, other.outputs, io_map.notes);
  for (size_t i = 0; i < io_map.inputs.size(); ++i) {
    io_map.inputs[i].before = encoding_of_input(reference.imported.graph.inputs().at(i).value);
    io_map.inputs[i].after = encoding_of_input(other.imported.graph.inputs().at(io_map.inputs[i].index).value);
  }
  for (size_t i = 0; i < io_map.outputs.size(); ++i) {
    PortChange& change = io_map.outputs[i];
    change.before = encoding_of_output(reference.imported.graph.outputs().at(i).value);
    change.after = encoding_of_output(other.imported.graph.outputs().at(change.index).value);
  }
  return io_map;
}

Tensors IoMap::to_changed_inputs(const Tensors& reference_inputs) const {
  Tensors result(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) result.at(inputs[i].index) = inputs[i].forward(reference_inputs.at(i));
  return result;
}

Tensors IoMap::to_reference_inputs(const Tensors& changed_inputs) const {
  Tensors result;
  for (const PortChange& change : inputs) result.push_back(change.backward(changed_inputs.at(change.index)));
  return result;
}

Tensors IoMap::to_reference_outputs(const Tensors& changed_outputs) const {
  size_t count = 0;
  for (const PortChange& change : outputs) count += std::max<size_t>(change.pieces.size(), 1);
  require(changed_outputs.size() == count, "it gives {}, not {}", counted(changed_outputs.size(), "output"), count);
  Tensors result;
  for (const PortChange& change : outputs) {
    result.push_back(change.backward(change.pieces.empty() ? changed_outputs[change.index]
                                                           : joined_pieces(change, changed_outputs)));
  }
  return result;
}

}  // namespace opfit
