// A detector decodes a box as `(anchor + distance) * stride`, with several sums in between. In int8, each of those is
// rounded to a step that suits the whole picture, and the stride then multiplies the error. Written as
// `distance * factor + offset`, only the last sum is rounded so coarsely.

#include "passes/edit/output_scale.h"

#include <algorithm>

#include "passes/boundary.h"
#include "passes/edit/real_port.h"

namespace opfit {
namespace {

constexpr int kDeepest = 6;  // layers to look back through; the sum may double with each

// A layer of two operands, of which one is computed and has the result's shape, and the other is a constant.
struct Scaling {
  Value x;
  Value factor;
};

bool is_plain_float(Value x) { return x.dtype() == DType::float32 && x.type().is_static(); }

std::optional<Scaling> as_scaling(Builder& b, Value result) {
  const Binary* op = result.made_by<Binary>();
  if (!op || (op->fn != BinaryFn::mul && op->fn != BinaryFn::div)) return std::nullopt;
  Value x = result.producer()->input(0);
  Value factor = result.producer()->input(1);
  if (op->fn == BinaryFn::mul && x.is_constant()) std::swap(x, factor);
  if (!factor.is_constant() || !is_plain_float(factor) || x.type() != result.type()) return std::nullopt;
  return Scaling{x, op->fn == BinaryFn::mul ? factor : b.divide(1.0, factor)};
}

// Computed values, each times a number, plus a constant.
struct WeightedSum {
  std::vector<std::pair<Value, double>> terms;
  Value offset;

  void add(Builder& b, Value x, double weight, int depth) {
    if (x.is_constant()) {
      offset = b.plus(offset, b.times(x, weight));
      return;
    }
    if (depth < kDeepest && add_operands(b, x, weight, depth + 1)) return;
    const auto same = std::ranges::find(terms, x, &std::pair<Value, double>::first);
    (same == terms.end() ? terms.emplace_back(x, 0) : *same).second += weight;
  }

  bool add_operands(Builder& b, Value x, double weight, int depth) {
    if (const std::optional<Scaling> scaling = as_scaling(b, x)) {
      const std::optional<double> number = known_scalar(scaling->factor);
      if (number) add(b, scaling->x, weight * *number, depth);
      return number.has_value();
    }
    const Binary* op = x.made_by<Binary>();
    if (!op || (op->fn != BinaryFn::add && op->fn != BinaryFn::sub)) return false;
    const Values& operands = x.producer()->inputs;
    const auto suits = [&](Value each) { return each.is_constant() ? is_plain_float(each) : each.type() == x.type(); };
    if (!std::ranges::all_of(operands, suits)) return false;
    add(b, operands[0], weight, depth);
    add(b, operands[1], op->fn == BinaryFn::add ? weight : -weight, depth);
    return true;
  }
};

Value scaled_sum(Builder& b, Value x, Value factor) {
  WeightedSum sum{.offset = b.scalar(0)};
  sum.add(b, x, 1, 0);
  std::erase_if(sum.terms, [](const auto& term) { return term.second == 0; });
  if (sum.terms.empty()) return b.times(x, factor);

  const double lead = sum.terms[0].second;
  Value total = sum.terms[0].first;
  for (size_t i = 1; i < sum.terms.size(); ++i) {
    const auto [term, weight] = sum.terms[i];
    total =
        weight == -lead ? b.minus(total, term) : b.plus(total, weight == lead ? term : b.times(term, weight / lead));
  }
  const Value product = b.times(total, b.times(factor, lead));
  return known_scalar(sum.offset) == 0.0 ? product : b.plus(product, b.times(sum.offset, factor));
}

// The same factors with a size of 1 on each axis along which they do not change.
Value narrowed(Builder& b, Value factor) {
  for (int axis = 0; axis < factor.rank() && factor.is_constant(); ++axis) {
    const Value first = b.slice(factor, axis, 0, 1);
    const Value change = b.minus(factor, first);
    if (known_scalar(change) == 0.0) factor = first;
  }
  return factor;
}

// `factor` broadcasts to the shape of `x`.
Value scaled(Builder& b, Value x, Value factor, int depth) {
  if (known_scalar(factor) == 1.0) return x;
  const Node* node = x.producer();
  factor = narrowed(b, b.with_rank(factor, x.rank()));
  if (!node || !is_plain_float(x) || !factor.is_constant() || depth == kDeepest) return b.times(x, factor);
  b.set_sources(node->sources);

  if (const std::optional<Scaling> scaling = as_scaling(b, x))
    return scaled(b, scaling->x, b.times(factor, scaling->factor), depth + 1);
  if (const auto* concat = node->as<Concat>(); concat && std::ranges::all_of(node->inputs, is_plain_float)) {
    Values parts;
    Dim start = 0;
    for (const Value part : node->inputs) {
      const Dim count = part.dim(concat->axis);
      const Value own = factor.dim(concat->axis) == 1 ? factor : b.slice(factor, concat->axis, start, count);
      parts.push_back(scaled(b, part, own, depth + 1));
      start = start + count;
    }
    b.set_sources(node->sources);
    return b.concat(parts, concat->axis);
  }
  if (node->as<Reshape>() && is_plain_float(node->input(0))) {
    const Value for_input = b.reshape(b.broadcast_to(factor, x.shape()), node->input(0).shape());
    if (!for_input.is_constant()) return b.times(x, factor);
    const Value input = scaled(b, node->input(0), for_input, depth + 1);
    b.set_sources(node->sources);
    return b.reshape(input, x.shape());
  }
  return scaled_sum(b, x, factor);
}

}  // namespace

void multiply_output(Graph& graph, size_t index, const Floats& factors, int axis) {
  adapt_output(graph, index, [&](Builder& b, Value x) {
    const Value factor = b.along_axis(b.constant(Tensor::of_floats(factors)), axis, x.rank());
    return scaled(b, b.convert(with_its_scale(x), {DType::float32}), factor, 0);
  });
  graph.prune();
}

}  // namespace opfit
