#include "verify/port_pairing.h"

#include <algorithm>

#include "passes/edit/real_port.h"
#include "support/words.h"

namespace opfit {
namespace {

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

}  // namespace

IoMap pair_ports(const ModelUnderTest& reference, const ModelUnderTest& other) {
  const int64_t extra = std::ssize(other.inputs) - std::ssize(reference.inputs);
  const ModelUnderTest& larger = extra > 0 ? other : reference;
  const bool extra_is_state = std::ranges::all_of(
      larger.inputs_after(larger.inputs.size() - std::abs(extra)),
      [](const Type& state) { return state.dtype == DType::float32 && (state.is_static() || state.count() == 0); });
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

}  // namespace opfit
