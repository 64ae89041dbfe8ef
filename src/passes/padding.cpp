#include "passes/padding.h"

#include <algorithm>

#include "graph/model.h"
#include "ops/block_quantized.h"
#include "ops/rules.h"
#include "passes/quantization_facts.h"

namespace opfit {
namespace {

// Whether the padding of `x` along `axis` is sure to be zeros.
bool has_zero_padding(Value x, int axis) {
  const Node* n = x.producer();
  if (known_scalar(x) == 0.0) return true;
  if (n == nullptr) return false;
  const auto has_it = [&](size_t input) { return has_zero_padding(n->input(input), axis); };
  if (const auto* softmax = n->as<Softmax>()) return softmax->axis == axis && !softmax->log;
  if (n->as<Select>()) return has_it(1) && has_it(2);
  return only_recodes(*n) && !n->as<Reinterpret>() && has_it(0);
}

double neutral_of(ReduceFn fn, DType dtype) {
  if (fn == ReduceFn::prod || fn == ReduceFn::all) return 1;
  if (fn == ReduceFn::min) return is_float(dtype) ? kInfinity : static_cast<double>(highest(dtype));
  if (fn == ReduceFn::max) return is_float(dtype) ? -kInfinity : static_cast<double>(lowest(dtype));
  return 0;
}

class Padder {
 public:
  Padder(Builder& b, const BoundedSize& bound) : b_(b), bound_(bound) { at_bound_[bound.symbol] = bound.most; }

  Values pad(const Node& n, Values in) {
    require(n.is_core() && !n.op.traits().defines_symbols, "its sizes depend on the data");
    if (const auto* dims = n.as<Dims>()) return {b_.reshape(numbers(dims->values, dims->dtype), to_shape(dims->shape))};
    if (const auto* concat = n.as<Concat>()) return {joined(n.inputs, in, concat->axis)};
    if (only_recodes(n)) return b_.copy(n, in);  // a cache keeps all its slots on the way to its update
    const auto* gather = n.as<Gather>();
    for (size_t i = 0; i < in.size(); ++i) in[i] = fitted(in[i], n.input(i), gather && i == 0 ? gather->axis : -1);
    if (const auto* slice = n.as<Slice>()) return {sliced(*slice, in[0])};

    const auto is_padded = [&](Value x) { return varies(x.shape()); };
    if (const auto* op = n.as<Pad>(); op && (is_padded(n.input(0)) || is_padded(n.output()) || varies(op->before))) {
      return {padded(*op, n.input(0).shape(), in[0])};
    }
    if (std::ranges::any_of(n.inputs, is_padded) || std::ranges::any_of(n.outputs, is_padded)) {
      if (const auto* reduce = n.as<Reduce>()) return {reduced(*reduce, n, in[0])};
      hide_padding(n, in);
    }
    Node bound = n;
    bound.op = n.op.substituted(at_bound_);
    return b_.copy(bound, in);
  }

  // `x` without any padding beyond what `original` has at the bound, except along the axis `spared`.
  Value fitted(Value x, Value original, int spared = -1) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (axis != spared) x = b_.slice(x, axis, 0, capacity(original.dim(axis)));
    }
    return x;
  }

 private:
  struct Extent {
    int64_t least, most, at_bound;
  };

  // Bounds cannot tell that min(P + 1, 1024) is P + 1, so each value of the symbol is tried.
  const Extent& extent(Dim size) {
    if (const auto known = extents_.find(size); known != extents_.end()) return known->second;
    const Dim last = size.substituted(at_bound_);
    require(last.is_known(), "the size {} depends on the data", size);
    Extent found{last.value(), last.value(), last.value()};
    Bindings at;
    for (int64_t value = 0; value < bound_.most && !size.is_known(); ++value) {
      at[bound_.symbol] = value;
      const int64_t next = size.substituted(at).value();
      found = {std::min(found.least, next), std::max(found.most, next), found.at_bound};
    }
    return extents_[size] = found;
  }

  bool varies(Dim size) { return extent(size).least != extent(size).most; }
  bool varies(const Shape& shape) {
    return std::ranges::any_of(shape, [&](Dim size) { return varies(size); });
  }

  int64_t capacity(Dim size) {
    require(extent(size).most == extent(size).at_bound,
            "the size {} shrinks as the cache fills; the model may not be made for so many tokens", size);
    return extent(size).most;
  }

  // Most sizes are the symbol plus a number. A list of those is one sum, where a Dims op would compute each alone.
  Value numbers(const Shape& sizes, DType dtype) {
    const auto offsets = [&](Dim base) {
      Shape found;
      for (const Dim size : sizes) {
        if (!varies(size - base)) found.emplace_back(extent(size - base).most);
      }
      return found.size() == sizes.size() ? b_.dims(found, dtype) : Value();
    };
    if (const Value fixed = offsets(0)) return fixed;
    const Value added = offsets(bound_.symbol);
    return added ? b_.plus(b_.cast(bound_.value, dtype), added) : b_.dims(sizes, dtype);
  }

  Value number(Dim size, DType dtype = DType::int32) { return numbers({size}, dtype); }

  // `x` with `filler` after its first `size` elements along `axis`.
  Value filled(Value x, int axis, Dim size, double filler) {
    if (!varies(size)) return x;
    const Value is_real = b_.less(b_.iota(x.dim(axis), DType::int32), number(size));
    const Value stored = x.is_quantized() ? b_.constant(Tensor::scalar(DType::float32, filler).converted(x.encoding()))
                                          : b_.like(x, filler);
    return b_.select(b_.along_axis(is_real, axis, x.rank()), x, stored);
  }

  Value filled(Value x, const Shape& shape, double filler) {
    for (int axis = 0; axis < x.rank(); ++axis) x = filled(x, axis, shape[axis], filler);
    return x;
  }

  struct Part {
    Value padded;
    Dim size;
  };

  // Each part is written over the padding of those before it.
  Value joined(const std::vector<Part>& parts, int axis) {
    Dim total = 0;
    for (const Part& part : parts) total = total + part.size;
    Values first;
    Dim start = 0;
    auto next = parts.begin();
    for (; next != parts.end() && !varies(start); start = start + next++->size) first.push_back(next->padded);
    Value whole = b_.concat(first, axis);
    if (next == parts.end()) return whole;

    const Shape none(whole.rank(), 0);
    whole = b_.pad(whole, none, rules::with_size(none, axis, capacity(total) - whole.dim(axis)));
    for (; next != parts.end(); start = start + next++->size) {
      const Value part = b_.slice(next->padded, axis, 0, capacity(next->size));
      const Value steps = b_.along_axis(b_.iota(part.dim(axis), DType::int32), axis, part.rank());
      const Value slots = b_.broadcast_to(b_.plus(steps, number(start)), part.shape());
      if (part.dim(axis) != 0) whole = b_.add(ScatterElements{.axis = axis}, {whole, slots, part});
    }
    return whole;
  }

  Value joined(const Values& originals, const Values& in, int axis) {
    std::vector<Part> parts;
    for (size_t i = 0; i < in.size(); ++i) {
      const Dim size = originals[i].dim(axis);
      parts.push_back({fitted(in[i], originals[i], varies(size) ? axis : -1), size});
    }
    return joined(parts, axis);
  }

  Value padded(const Pad& op, const Shape& shape, Value x) {
    require(op.mode == PadMode::constant && !x.is_quantized(), "it pads by {} along a size that varies", op.mode);
    for (int axis = 0; axis < x.rank(); ++axis) {
      const auto border = [&](Dim size) {
        return Part{b_.full(rules::with_size(x.shape(), axis, capacity(size)), op.value, x.dtype()), size};
      };
      x = joined({border(op.before[axis]), {x, shape[axis]}, border(op.after[axis])}, axis);
    }
    return x;
  }

  Value sliced(const Slice& op, Value x) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      const Range& range = op.ranges[axis];
      const int64_t count = capacity(range.count);
      if (!varies(range.start)) {
        x = b_.slice(x, axis, Range{capacity(range.start), count, range.step});
        continue;
      }
      const Value steps = b_.times(b_.iota(count, DType::int32), static_cast<double>(range.step));
      x = b_.gather(x, filled(b_.plus(steps, number(range.start)), 0, range.count, 0), axis);
    }
    return x;
  }

  Value reduced(const Reduce& op, const Node& n, Value x) {
    Dim count = 1;
    for (const int64_t axis : op.axes) {
      const Dim size = n.input(0).shape()[axis];
      x = filled(x, static_cast<int>(axis), size, neutral_of(op.fn, x.type().dequantized().dtype));
      count = count * size;
    }
    if (op.fn != ReduceFn::mean || !varies(count)) return b_.add(op, x, n.result_encoding());
    require(!x.is_quantized(), "it takes the mean of quantized values along a size that varies");
    return b_.divide(b_.reduce(ReduceFn::sum, x, op.axes), b_.cast(number(count), x.dtype()));
  }

  // Changes the inputs so that the op can run on them as it is, or refuses.
  void hide_padding(const Node& n, Values& in) {
    if (const auto* softmax = n.as<Softmax>()) {
      in[0] = hidden_from_softmax(*softmax, in[0], n.input(0).dim(softmax->axis));
    } else if (const auto* product = n.as<MatMul>()) {
      hide_from_sums(*product, n, in);
    } else if (const auto* sums = n.as<CumSum>()) {
      in[0] = filled(in[0], sums->axis, n.input(0).dim(sums->axis), 0);
    } else if (const auto* binary = n.as<Binary>()) {
      if (is_division(binary->fn)) in[1] = filled(in[1], n.input(1).shape(), 1);
    } else if (n.as<Reshape>()) {
      require(keeps_padding_in_place(n.input(0).shape(), n.output().shape()),
              "it merges a size that varies with the axis before it");
    } else if (!make_indices_safe(n, in)) {
      require(ignores_padding(n), "it works along a size that varies");
    }
  }

  bool ignores_padding(const Node& n) {
    const auto is_fixed = [&](int64_t axis) { return !varies(n.input(0).dim(static_cast<int>(axis))); };
    if (const auto* norm = n.as<Normalize>()) return std::ranges::all_of(norm->axes, is_fixed);
    if (const auto* choice = n.as<ArgReduce>()) return is_fixed(choice->axis);
    if (const auto* tile = n.as<Tile>()) {
      return std::ranges::all_of(axis_range(0, n.output().rank()),
                                 [&](int64_t axis) { return tile->repeats[axis] == 1 || is_fixed(axis); });
    }
    return n.as<Unary>() || n.as<Clip>() || n.as<Select>() || n.as<Transpose>() || n.as<Broadcast>() || n.as<Iota>() ||
           n.as<BlockMatMul>();
  }

  // Where a mask is added to the scores, the padding is hidden in that mask, which all layers share.
  Value hidden_from_softmax(const Softmax& op, Value scores, Dim size) {
    const double hidden = op.beta < 0 ? kInfinity : -kInfinity;
    if (const auto* sum = scores.made_by<Binary>(); sum && sum->fn == BinaryFn::add && scores.is_float()) {
      Values terms = scores.producer()->inputs;
      if (terms[0].type().count().value() < terms[1].type().count().value()) std::swap(terms[0], terms[1]);
      if (terms[1].dim(op.axis) == scores.dim(op.axis))
        return b_.plus(terms[0], filled(terms[1], op.axis, size, hidden));
    }
    return filled(scores, op.axis, size, hidden);
  }

  void hide_from_sums(const MatMul& op, const Node& n, Values& in) {
    const int axes[] = {in[0].rank() - (op.transpose_a ? 2 : 1), in[1].rank() - (op.transpose_b ? 1 : 2)};
    if (has_zero_padding(n.input(0), axes[0]) || has_zero_padding(n.input(1), axes[1])) return;
    for (const int side : {0, 1}) in[side] = filled(in[side], axes[side], n.input(side).dim(axes[side]), 0);
  }

  // The padding of indices becomes 0, and a negative index counts from the end of the real elements.
  // Returns false for an op that takes no indices.
  bool make_indices_safe(const Node& n, Values& in) {
    const auto counted_from_start = [&](Value indices, bool wraps, int first, int count) {
      const Shape sizes = rules::part_of(n.input(0).shape(), first, first + count);
      if (!wraps || !varies(sizes)) return indices;
      const Value ends = numbers(sizes, indices.dtype());
      return b_.reshape(b_.select(b_.less(indices, 0), b_.plus(indices, ends), indices), indices.shape());
    };
    if (const auto* gather = n.as<Gather>()) {
      in[1] = counted_from_start(in[1], gather->wraps, gather->axis, 1);
    } else if (const auto* elements = n.as<GatherElements>()) {
      in[1] = counted_from_start(in[1], elements->wraps, elements->axis, 1);
    } else if (const auto* cells = n.as<GatherND>()) {
      in[1] = counted_from_start(in[1], cells->wraps, cells->batch_dims, static_cast<int>(in[1].dim(-1).value()));
    } else {
      return false;
    }
    in[1] = filled(in[1], n.input(1).shape(), 0);
    return true;
  }

  // True if each axis that varies starts at the same element in both shapes.
  bool keeps_padding_in_place(const Shape& from, const Shape& to) {
    const auto counts_before = [&](const Shape& shape) {
      Shape counts;
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        if (varies(shape[axis])) counts.push_back(product(rules::part_of(shape, 0, axis)));
      }
      return counts;
    };
    return std::ranges::equal(counts_before(from), counts_before(to),
                              [&](Dim a, Dim c) { return !varies(a - c) && capacity(a - c) == 0; });
  }

  Builder& b_;
  BoundedSize bound_;
  Bindings at_bound_;
  std::unordered_map<Dim, Extent, DimHash> extents_;
};

}  // namespace

Values inline_padded(Builder& b, const Graph& graph, const Values& inputs, const BoundedSize& bound) {
  b.add_verbatim(AsDim{bound.symbol}, {bound.value});
  Padder padder(b, bound);
  Values outputs = b.translate(graph, inputs, [&](Builder&, const Node& node, const Values& arguments) {
    b.set_sources(node.sources);
    const Outcome outcome = attempt([&] { return padder.pad(node, arguments); });
    if (!outcome) throw Blocked("the model cannot be given fixed sizes", {Problem::at(node, outcome.reason)});
    for (size_t i = 0; i < outcome.values.size(); ++i) {
      if (outcome.values[i].name().empty()) outcome.values[i].data().name = node.outputs[i].name();
    }
    return outcome.values;
  });
  b.set_sources({});
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = padder.fitted(outputs[i], graph.outputs()[i].value);
  return outputs;
}

}  // namespace opfit
