#include <algorithm>

#include "passes/match.h"
#include "passes/simplify/families.h"

namespace opfit {
namespace {

Outcome merge_slices(Builder& b, const Slice& op, const Node& n) {
  const auto* inner = n.input(0).made_by<Slice>();
  if (inner == nullptr) return Outcome::no_match();
  Slice merged;
  for (size_t axis = 0; axis < op.ranges.size(); ++axis) {
    const Range& first = inner->ranges[axis];
    const Range& second = op.ranges[axis];
    const int64_t step = second.count == 1 ? 1 : (Dim(first.step) * second.step).value();
    merged.ranges.push_back({first.start + second.start * first.step, second.count, step});
  }
  return b.add(merged, source_of(n.input(0)));
}

bool is_inner_concat(Value x, int axis) {
  const Concat* op = only_use_of<Concat>(x);
  return op != nullptr && op->axis == axis;
}

// Flattens nested Concats. Only the outermost one collects the parts, so a long chain is copied once.
Outcome merge_concats(Builder& b, const Concat& op, const Node& n) {
  if (is_used_once(n.output())) {
    const auto* next = n.output().users()[0]->as<Concat>();
    if (next != nullptr && next->axis == op.axis) return Outcome::no_match();
  }
  Values parts;
  Values pending(n.inputs.rbegin(), n.inputs.rend());
  while (!pending.empty()) {
    const Value part = pending.back();
    pending.pop_back();
    if (is_inner_concat(part, op.axis)) {
      pending.insert(pending.end(), part.producer()->inputs.rbegin(), part.producer()->inputs.rend());
    } else {
      parts.push_back(part);
    }
  }
  if (parts == n.inputs) return Outcome::no_match();
  return b.concat(parts, op.axis);
}

Outcome merge_pads(Builder& b, const Pad& op, const Node& n) {
  const Pad* inner = only_use_of<Pad>(n.input(0));
  if (inner == nullptr || op.mode != PadMode::constant || inner->mode != op.mode || inner->value != op.value) {
    return Outcome::no_match();
  }
  Pad merged = op;
  for (size_t axis = 0; axis < op.before.size(); ++axis) {
    merged.before[axis] = op.before[axis] + inner->before[axis];
    merged.after[axis] = op.after[axis] + inner->after[axis];
  }
  return b.add(merged, source_of(n.input(0)));
}

// The indices as a Range, if they are evenly spaced and known to lie inside the axis.
std::optional<Range> as_range(const Ints& indices, Dim size, bool wraps) {
  if (indices.empty()) return std::nullopt;
  const bool from_end = wraps && indices[0] < 0;
  const auto is_inside = [&](int64_t i) { return from_end ? i < 0 && i >= -size.low() : i >= 0 && i < size.low(); };
  if (!std::ranges::all_of(indices, is_inside)) return std::nullopt;
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  const auto is_uneven = [&](int64_t a, int64_t next) { return next - a != step; };
  if (step == 0 || std::ranges::adjacent_find(indices, is_uneven) != indices.end()) return std::nullopt;
  return Range{from_end ? size + indices[0] : Dim(indices[0]), std::ssize(indices), step};
}

Outcome gather_as_slice(Builder& b, const Gather& op, const Node& n) {
  const Value x = n.input(0);
  if (op.batch_dims != 0 || !n.input(1).is_constant()) return Outcome::no_match();
  const std::optional<Range> range = as_range(n.input(1).constant().ints(), x.dim(op.axis), op.wraps);
  if (!range) return Outcome::no_match();
  return b.reshape(b.slice(x, op.axis, *range), n.output().shape());
}

}  // namespace

Rules movement_rules() {
  return {rule<Slice, merge_slices>(), rule<Concat, merge_concats>(), rule<Pad, merge_pads>(),
          rule<Gather, gather_as_slice>()};
}

}  // namespace opfit
