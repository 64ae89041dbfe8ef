#include "formats/openvino/lower/wide_integers.h"

#include <algorithm>

#include "formats/common/arrays.h"
#include "formats/openvino/lower/division.h"
#include "formats/openvino/lower/integer_extent.h"
#include "formats/openvino/lower/word_pairs.h"
#include "formats/openvino/openvino.h"

namespace opfit::openvino {
namespace {

bool holds_words(Value x) { return x && is_integer(x.dtype()) && byte_size(x.dtype()) >= 4 && !x.is_quantized(); }

// Whether this input is an index, a size or a trip count. Those must fit 32 bits anyway, so their low word is enough.
bool is_position(const Node& node, size_t input) {
  if (node.as<AsDim>() || node.as<Loop>()) return input == 0;
  return input == 1 && (node.as<Gather>() || node.as<GatherElements>() || node.as<GatherND>() || node.as<ScatterND>() ||
                        node.as<ScatterElements>());
}

Values integer_operands(const Node& node) {
  Values operands;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (holds_words(node.inputs[i]) && !is_position(node, i)) operands.push_back(node.inputs[i]);
  }
  return operands;
}

// The result of a node that was computed on word pairs: a pair, or else a plain boolean or float tensor.
struct Paired {
  WordPair pair;
  Value plain;
};

class NodeInPairs {
 public:
  // `inputs` is indexed like the node's inputs, and has a pair for each integer operand.
  NodeInPairs(Builder& b, const Node& node, std::vector<WordPair> inputs, bool is_signed)
      : b_(b), pairs_(b, is_signed), node_(node), in_(std::move(inputs)) {}

  Paired compute() {
    if (const auto* op = node_.as<Binary>()) return binary(op->fn, in_[0], in_[1]);
    if (const auto* op = node_.as<Unary>()) return {unary(op->fn, in_[0])};
    if (const auto* op = node_.as<Cast>()) return cast(op->to, in_[0]);
    if (const auto* op = node_.as<Clip>()) return {clip(*op, in_[0])};
    if (const auto* op = node_.as<Reduce>()) return {reduce(*op, in_[0])};
    if (const auto* op = node_.as<CumSum>()) return {pairs_.running_sum(in_[0], *op)};
    if (const auto* op = node_.as<MatMul>()) return {mat_mul(*op)};
    if (node_.as<Select>()) return {pairs_.select(node_.input(0), in_[1], in_[2])};
    require(node_.is_core() && node_.op.traits().category == OpCategory::movement, "it has no form in 32-bit layers");
    return {{moved(&WordPair::low), moved(&WordPair::high)}};
  }

 private:
  int small_constant(size_t input, int least, int most) const {
    const double value = known_scalar(node_.input(input)).value_or(least - 1);
    require(value >= least && value <= most, "its second input is not one constant from {} to {}", least, most);
    return static_cast<int>(value);
  }

  Value is_not(Value truth) { return b_.unary(UnaryFn::logical_not, truth); }

  Paired binary(BinaryFn fn, const WordPair& x, const WordPair& y) {
    switch (fn) {
        // clang-format off
      case BinaryFn::add: return {pairs_.plus(x, y)};
      case BinaryFn::sub: return {pairs_.minus(x, y)};
      case BinaryFn::mul: return {pairs_.times(x, y)};
      case BinaryFn::squared_difference: return {power(pairs_.minus(x, y), 2)};
      case BinaryFn::pow: return {power(x, small_constant(1, 1, 8))};
      case BinaryFn::div: return {pairs_.divide(x, y, false).quotient};
      case BinaryFn::floor_div: return {pairs_.divide(x, y, true).quotient};
      case BinaryFn::trunc_mod: return {pairs_.divide(x, y, false).remainder};
      case BinaryFn::floor_mod: return {pairs_.divide(x, y, true).remainder};
      case BinaryFn::min: return {pairs_.select(pairs_.less(x, y), x, y)};
      case BinaryFn::max: return {pairs_.select(pairs_.less(x, y), y, x)};
      case BinaryFn::bit_and: case BinaryFn::bit_or: case BinaryFn::bit_xor: return {pairs_.bitwise(fn, x, y)};
      case BinaryFn::shift_left: case BinaryFn::shift_right: return {shifted(fn, x, y)};
      case BinaryFn::equal: return {.plain = pairs_.equal(x, y)};
      case BinaryFn::not_equal: return {.plain = is_not(pairs_.equal(x, y))};
      case BinaryFn::less: return {.plain = pairs_.less(x, y)};
      case BinaryFn::less_equal: return {.plain = is_not(pairs_.less(y, x))};
      default: decline("it has no form in 32-bit layers");
        // clang-format on
    }
  }

  WordPair power(const WordPair& x, int exponent) {
    return exponent == 1 ? x : pairs_.times(power(x, exponent - 1), x);
  }

  // A shift by a variable amount is built from conditional shifts, one for each bit of the amount.
  WordPair shifted(BinaryFn fn, WordPair x, const WordPair& amount) {
    const auto by = [&](int bits) {
      return fn == BinaryFn::shift_left ? pairs_.shift_left(x, bits) : pairs_.shift_right(x, bits);
    };
    if (known_scalar(node_.input(1))) return by(small_constant(1, 0, 63));
    for (int bits = 1; bits < 64; bits *= 2) {
      x = pairs_.select(b_.equal(b_.binary(BinaryFn::bit_and, amount.low, bits), 0), x, by(bits));
    }
    return x;
  }

  WordPair unary(UnaryFn fn, const WordPair& x) {
    const WordPair zero = pairs_.number(0);
    if (fn == UnaryFn::bit_not) return pairs_.bitwise(BinaryFn::bit_xor, x, pairs_.number(-1));
    if (fn == UnaryFn::neg) return pairs_.minus(zero, x);
    if (fn == UnaryFn::abs) return pairs_.select(pairs_.less(x, zero), pairs_.minus(zero, x), x);
    if (fn != UnaryFn::sign) return x;
    return pairs_.from_signed(
        b_.minus(b_.cast(pairs_.less(zero, x), DType::int32), b_.cast(pairs_.less(x, zero), DType::int32)));
  }

  Paired cast(DType to, const WordPair& x) {
    if (to == DType::boolean) return {.plain = is_not(pairs_.equal(x, pairs_.number(0)))};
    if (is_float(to)) return {.plain = b_.cast(pairs_.to_float(x), to)};
    return byte_size(to) >= 4 ? Paired{x} : Paired{.plain = b_.cast(x.low, to)};
  }

  WordPair clip(const Clip& op, WordPair x) {
    const auto bound = [&](double value) {
      return pairs_.constant(Tensor::scalar(DType::float64, value).cast(node_.output().dtype()));
    };
    if (op.low != -kInfinity) x = binary(BinaryFn::max, x, bound(op.low)).pair;
    return op.high == kInfinity ? x : binary(BinaryFn::min, x, bound(op.high)).pair;
  }

  WordPair reduce(const Reduce& op, WordPair x) {
    if (op.fn == ReduceFn::min || op.fn == ReduceFn::max) return pairs_.extreme(x, op);
    require(op.fn == ReduceFn::sum, "it has no form in 32-bit layers");
    for (const int64_t axis : op.axes) x = pairs_.sum(x, static_cast<int>(axis));
    return x;
  }

  // As the sum of [..., M, K, 1] times [..., 1, K, N].
  WordPair mat_mul(const MatMul& op) {
    const int rank = node_.input(0).rank();
    const auto spread = [&](const WordPair& x, bool is_transposed, int axis) -> WordPair {
      const auto half = [&](Value word) {
        return b_.unsqueeze(b_.with_rank(is_transposed ? swap_last_axes(b_, word) : word, rank), {axis});
      };
      return {half(x.low), half(x.high), x.is_narrow};
    };
    const WordPair terms = pairs_.times(spread(in_[0], op.transpose_a, rank), spread(in_[1], op.transpose_b, rank - 2));
    const WordPair sums = pairs_.sum(terms, rank - 1);
    const WordPair product{b_.squeeze(sums.low, {rank - 1}), b_.squeeze(sums.high, {rank - 1})};
    return in_.size() > 2 ? pairs_.plus(product, in_[2]) : product;
  }

  Value moved(Value WordPair::* half) {
    Values inputs = node_.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (in_[i].low) inputs[i] = in_[i].*half;
    }
    if (!node_.as<Pad>()) return b_.add(node_.op, inputs);
    Pad pad = *node_.as<Pad>();
    const Tensor filler = Tensor::scalar(DType::float64, pad.value).cast(node_.output().dtype());
    pad.value = (pairs_.constant(filler).*half).constant().item();
    return b_.add(pad, inputs);
  }

  Builder& b_;
  PairBuilder pairs_;
  const Node& node_;
  std::vector<WordPair> in_;
};

class Splitter {
 public:
  explicit Splitter(Graph& graph) : graph_(graph) {}

  Problems run() {
    const std::vector<Step> steps = plan();
    if (steps.empty()) return std::move(problems_);
    const size_t output_count = graph_.outputs().size();
    for (const Step& step : steps) {
      Builder b;
      const Outcome outcome = attempt([&] { return in_pairs(b, step); });
      if (outcome) {
        b.replace(graph_, *step.node, outcome.values);
        // Make the words temporary outputs, so that they are not pruned before a later step reads them.
        for (const Value word : std::span(outcome.values).subspan(1)) graph_.add_output(word, {});
      } else if (step.is_needed) {
        report(*step.node, outcome.reason);
      }
    }
    std::vector<Port> outputs = graph_.outputs();
    outputs.resize(output_count);
    graph_.set_outputs(std::move(outputs));
    graph_.prune();
    return std::move(problems_);
  }

 private:
  struct Step {
    Node* node;
    bool is_needed;    // ordinary inputs go wrong without it
    bool is_narrow;    // its result always fits int32
    bool divides_far;  // it divides by an unsigned value that may reach 2^63
  };

  void report(const Node& node, const std::string& reason) {
    problems_.push_back(Problem::at(
        node, fmt::format("its values outgrow 32 bits, in which OpenVINO's CPU device holds integers, and {}", reason),
        "Convert to ONNX or TFLite, which keep 64 bits, or end the model before this layer with --stop-at."));
  }

  // Whether OpenVINO computes the node in float32, or on the low word alone, and the operand is too large for that.
  static bool loses_bits(const Node& node, const Extent& operand) {
    if (node.as<Reduce>() || node.as<MatMul>()) return operand.usually_rounds();
    const auto* op = node.as<Binary>();
    if (!op || (!is_division(op->fn) && op->fn != BinaryFn::shift_right)) return false;
    // The lowering of a division is already exact for inputs that fit int32.
    return operand.is_scaled_input || (is_division(op->fn) && !operand.is_from_input && operand.usually_rounds());
  }

  // The nodes to compute on word pairs, in graph order: those that need it, and those that feed them large values.
  std::vector<Step> plan() {
    Extents extents(graph_);
    const auto overflows = [&](Value x) { return holds_words(x) && extents.of(x).usually_overflows(); };
    for (const Port& port : graph_.outputs()) {
      if (byte_size(port.value.dtype()) < 8 || !overflows(port.value)) continue;
      Node constant;
      constant.type = "Const";
      constant.name = port.name;
      constant.dialect = kDialect;
      report(port.value.producer() ? *port.value.producer() : constant, "they are an output");
    }

    std::vector<Step> steps;
    ValueSet wanted;
    const std::vector<Node*> nodes = graph_.nodes();
    for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
      Node& node = **next;
      const Values operands = integer_operands(node);
      if (operands.empty() || node.outputs.empty()) continue;
      const Value result = node.output();
      const bool is_needed = std::ranges::any_of(operands, overflows) || overflows(result);
      const bool is_lossy = std::ranges::any_of(operands, [&](Value x) { return loses_bits(node, extents.of(x)); }) ||
                            (node.as<MatMul>() && extents.of(result).usually_rounds());
      if (!is_needed && !is_lossy && !wanted.contains(result)) continue;
      for (const Value x : operands) {
        if (!extents.of(x).fits_int32()) wanted.insert(x);
      }
      const auto* op = node.as<Binary>();
      steps.push_back({&node, is_needed, holds_words(result) && extents.of(result).fits_int32(),
                       op && is_division(op->fn) && extents.of(node.input(1)).high > 0x1p63});
    }
    std::reverse(steps.begin(), steps.end());
    return steps;
  }

  WordPair pair_of(Builder& b, Value x) {
    if (const auto found = pairs_.find(x); found != pairs_.end()) return found->second;
    PairBuilder pairs(b, true);
    if (x.is_constant()) return pairs.constant(x.constant());
    const Value word = b.cast(x, DType::int32);
    return is_signed(x.dtype()) ? pairs.from_signed(word) : pairs.from_unsigned(word);
  }

  // Rebuilds one node on word pairs. Returns its result, cast from the low word, followed by both words so that the
  // patch keeps them.
  Outcome in_pairs(Builder& b, const Step& step) {
    const Node& node = *step.node;
    require(!step.divides_far, "its divisor may reach 2^63");
    std::vector<WordPair> inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (holds_words(node.inputs[i]) && !is_position(node, i)) inputs[i] = pair_of(b, node.inputs[i]);
    }
    const Paired result = NodeInPairs(b, node, inputs, is_signed(integer_operands(node)[0].dtype())).compute();
    const Type& type = node.output().type();
    const auto whole = [&](Value x) { return x.shape() == type.shape ? x : b.broadcast_to(x, type.shape); };
    if (result.plain) return whole(result.plain);

    PairBuilder pairs(b, true);
    WordPair pair{whole(result.pair.low), whole(result.pair.high)};
    if (step.is_narrow || type.dtype == DType::int32) pair = pairs.from_signed(pair.low);
    if (!pair.is_narrow && type.dtype == DType::uint32) pair = pairs.from_unsigned(pair.low);
    const Value value = b.add_verbatim(Cast{type.dtype}, {pair.low})[0];
    pairs_[value] = pair;
    return Values{value, pair.low, pair.high};
  }

  Graph& graph_;
  ValueMap<WordPair> pairs_;
  Problems problems_;
};

}  // namespace

Problems split_wide_integers(Graph& graph) {
  Problems problems;
  for_each_graph(graph, [&](Graph& each) {
    for (Problem& problem : Splitter(each).run()) problems.push_back(std::move(problem));
  });
  return problems;
}

}  // namespace opfit::openvino
