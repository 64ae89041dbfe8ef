#include "formats/common/measure.h"

#include <algorithm>

#include "ops/builder.h"

namespace opfit {
namespace {

class Measurer {
 public:
  explicit Measurer(DType dtype) : dtype_(dtype) {}

  void learn(Value value) {
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (!value.dim(axis).is_known()) holders_.try_emplace(value.dim(axis), Holder{value, axis});
    }
    if (const auto* as_dim = value.made_by<AsDim>()) holders_.try_emplace(as_dim->symbol, Holder{value, -1});
  }

  Value measure(Builder& b, const Dims& op) {
    if (op.dtype != dtype_ && byte_size(dtype_) < 8 &&
        std::any_of(op.values.begin(), op.values.end(), [&](Dim size) { return may_overflow(size); })) {
      Values parts;
      for (const Dim size : op.values) parts.push_back(in_own_dtype(b, size, op.dtype));
      return b.reshape(b.concat(parts, 0), to_shape(op.shape));
    }
    return b.cast(b.reshape(vector_of(b, op.values), to_shape(op.shape)), op.dtype);
  }

 private:
  struct Holder {
    Value value;
    int axis;  // -1: the size is the value itself
  };

  static bool is_alive(Value value) { return value && !(value.producer() && value.producer()->erased); }

  // Whether `size` may exceed the format's size dtype. The size of an actual axis cannot, but a product that the model
  // computes from sizes can.
  bool may_overflow(Dim size) const {
    if (size.is_known()) return size.value() < lowest(dtype_) || size.value() > highest(dtype_);
    if (holders_.contains(size)) return false;
    if (size.form() != Dim::Form::sum) return size.form() == Dim::Form::product;
    const Shape terms = size.operands();
    return std::any_of(terms.begin(), terms.end(), [&](Dim term) { return may_overflow(term); });
  }

  Value in_own_dtype(Builder& b, Dim size, DType dtype) {
    if (size.is_known()) return b.ints({size.value()}, dtype);
    if (!may_overflow(size)) return b.cast(element(b, size), dtype);
    Value result;
    for (const Dim operand : size.operands()) {
      const Value next = in_own_dtype(b, operand, dtype);
      result = result ? b.binary(function_for(size), result, next) : next;
    }
    return result;
  }

  Value shape_of(Builder& b, Value x) {
    Value& shape = shapes_[x];
    if (!is_alive(shape)) shape = b.add_verbatim(ShapeOf{dtype_}, {x})[0];
    return shape;
  }

  Value vector_of(Builder& b, const Shape& sizes) {
    for (const Dim size : sizes) {
      const auto holder = holders_.find(size);
      if (holder != holders_.end() && holder->second.axis >= 0 && holder->second.value.shape() == sizes) {
        return shape_of(b, holder->second.value);
      }
    }
    Values parts;
    for (auto next = sizes.begin(); next != sizes.end();) {
      const auto end = std::find_if_not(next, sizes.end(), [](Dim size) { return size.is_known(); });
      parts.push_back(end == next ? element(b, *next) : b.dims({next, end}, dtype_));
      next = end == next ? next + 1 : end;
    }
    return b.concat(parts, 0);
  }

  // Computes `size` as a tensor of shape [1].
  Value element(Builder& b, Dim size) {
    if (size.is_known()) return b.ints({size.value()}, dtype_);
    if (const auto done = elements_.find(size); done != elements_.end() && is_alive(done->second)) return done->second;
    const Value result = holders_.contains(size) ? read(b, holders_.at(size)) : compute(b, size);
    return elements_[size] = result;
  }

  Value read(Builder& b, const Holder& holder) {
    if (holder.axis >= 0) return b.slice(shape_of(b, holder.value), 0, holder.axis, 1);
    Value x = b.reshape(holder.value, {1});
    // Models often say "to the end" with the largest int64. Clamp it, so that the narrowing cast does not wrap.
    if (byte_size(x.dtype()) > byte_size(dtype_)) {
      const auto most = static_cast<double>(highest(dtype_) >> 1);
      x = b.maximum(b.minimum(x, most), -most);
    }
    return b.cast(x, dtype_);
  }

  Value compute(Builder& b, Dim size) {
    require(!size.is_symbol(), "the size {} cannot be read from any tensor before it", size);
    const Shape operands = size.operands();
    Value result = element(b, operands[0]);
    for (const Dim operand : std::span(operands).subspan(1)) {
      const Value next = element(b, operand);
      if (size.form() == Dim::Form::broadcast) {
        result = b.select(b.equal(result, 1), next, result);
      } else {
        result = b.binary(function_for(size), result, next);
      }
    }
    return result;
  }

  static BinaryFn function_for(Dim size) {
    if (size.form() == Dim::Form::sum) return BinaryFn::add;
    if (size.form() == Dim::Form::product) return BinaryFn::mul;
    if (size.form() == Dim::Form::min) return BinaryFn::min;
    if (size.form() == Dim::Form::max) return BinaryFn::max;
    const Shape operands = size.operands();
    return operands[0].low() >= 0 && operands[1].low() >= 0 ? BinaryFn::div : BinaryFn::floor_div;
  }

  DType dtype_;
  std::unordered_map<Dim, Holder, DimHash> holders_;  // the first value that has each size
  std::unordered_map<Dim, Value, DimHash> elements_;
  ValueMap<Value> shapes_;
};

}  // namespace

Problems measure_sizes(Graph& graph, DType dtype) {
  Measurer measurer(dtype);
  for (const Value input : graph.input_values()) measurer.learn(input);
  for (Node* node : graph.nodes()) {
    if (node->erased) continue;
    const auto* dims = node->as<Dims>();
    if (dims == nullptr) {
      for (const Value output : node->outputs) measurer.learn(output);
      continue;
    }
    Builder b;
    const Outcome outcome = attempt([&] { return measurer.measure(b, *dims); });
    if (!outcome) return {Problem::at(*node, outcome.reason, "Fix the input's shape with --shape.")};
    b.apply(graph, *node, outcome);
  }
  return {};
}

}  // namespace opfit
