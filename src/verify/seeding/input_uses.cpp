#include "verify/seeding/input_uses.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/all.h"
#include "ops/block_quantized.h"
#include "support/error.h"
#include "verify/seeding/size_links.h"

namespace opfit {
namespace {

constexpr double kPlainNumbers = 100;  // fits every integer type
constexpr double kPositions = 256;     // and pixels

// How a value comes from the input.
enum class Descent : uint8_t {
  linear,   // scale * input + offset, perhaps rounded
  mixed,    // by other arithmetic
  wrapped,  // as a remainder or a bit field, whose range no longer depends on the input's
};

struct Trace {
  Value x;
  const Graph* graph = nullptr;
  Descent descent = Descent::linear;
  double scale = 1;
  double offset = 0;

  bool is_linear() const { return descent == Descent::linear; }
  bool is_unchanged() const { return is_linear() && scale == 1 && offset == 0; }
  double input_for(double value) const { return (value - offset) / scale; }
};

bool passes_values_on(const Node& node, size_t operand) {
  const Traits& traits = node.op.traits();
  if (node.as<Gather>() || node.as<GatherND>() || node.as<GatherElements>()) return operand == 0;
  if (node.as<ScatterND>() || node.as<ScatterElements>()) return operand != 1;
  if (const auto* op = node.as<Reduce>()) return op->fn == ReduceFn::max || op->fn == ReduceFn::min;
  if (const auto* op = node.as<Unary>()) {
    return op->fn == UnaryFn::identity || op->fn == UnaryFn::floor || op->fn == UnaryFn::ceil;
  }
  return (traits.category == OpCategory::movement && static_cast<int>(operand) < traits.data_inputs) ||
         node.as<Cast>() || node.as<Dequantize>() || node.as<Reinterpret>() || (node.as<Select>() && operand > 0);
}

// The value behind reshapes, casts and broadcasts.
Value origin_of(Value x) {
  while (x.made_by<Reshape>() || x.made_by<Broadcast>() || x.made_by<Cast>() || x.made_by<Transpose>() ||
         x.made_by<Tile>()) {
    x = x.producer()->input(0);
  }
  return x;
}

// A constant that is one number throughout or, for floats, the mean of one number for each colour.
std::optional<double> single_number(Value x) {
  constexpr int64_t kMostColours = 4;
  x = origin_of(x);
  if (!x.is_constant() || x.constant().count() == 0) return std::nullopt;
  if (!x.is_float() || x.constant().count() > kMostColours) return x.constant().uniform();
  const std::vector<float> values = x.constant().floats();
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// Follows an input forwards through the layers that only move or rescale it, and through all integer arithmetic.
class Tracer {
 public:
  Tracer(const Graph& graph, Value input, Bindings sizes) : input_(input), sizes_(std::move(sizes)) {
    follow({input, &graph});
  }

  InputUses run() && {
    while (!pending_.empty()) {
      const Trace trace = pending_.back();
      pending_.pop_back();
      note_scaling(trace);
      for (const Node* user : trace.x.users()) {
        for (size_t operand = 0; operand < user->inputs.size(); ++operand) {
          if (user->inputs[operand] == trace.x) visit(trace, *user, operand);
        }
      }
    }
    std::ranges::sort(uses_.compared_to, std::greater());
    uses_.compared_to.erase(std::unique(uses_.compared_to.begin(), uses_.compared_to.end()), uses_.compared_to.end());
    return std::move(uses_);
  }

 private:
  void follow(const Trace& trace) {
    if (seen_.insert(trace.x).second) pending_.push_back(trace);
  }

  void follow(Trace trace, const Node& node, Descent descent = Descent::linear) {
    trace.x = node.output();
    trace.descent = std::max(trace.descent, descent);
    if (trace.is_linear() || !input_.is_float()) follow(trace);
  }

  void follow_scaled(Trace trace, const Node& node, double factor, double term) {
    trace.scale *= factor;
    trace.offset = trace.offset * factor + term;
    if (std::isnormal(trace.scale) && std::isfinite(trace.offset)) follow(trace, node);
  }

  std::optional<int64_t> known(Dim size) const try { return size.substituted(sizes_).value(); } catch (const Refusal&) {
    return std::nullopt;
  }

  void widen_to(double below) { uses_.useful_below = std::max(uses_.useful_below, below); }

  void visit(const Trace& trace, const Node& node, size_t operand) {
    if (!node.is_core()) {
      uses_.has_hidden_bounds |= trace.descent != Descent::wrapped;
      return;
    }
    note_index_use(trace, node, operand);
    if (trace.is_unchanged()) note_detection_use(node, operand);
    if (!node.bodies.empty()) return enter_bodies(trace, node, operand);
    if (node.as<AsDim>()) return note_size_use(trace, node.as<AsDim>()->symbol);
    if (const auto* op = node.as<Cast>(); op && op->to == DType::boolean) {
      uses_.is_mask |= trace.is_unchanged();
      return;
    }
    if (passes_values_on(node, operand)) return follow(trace, node);
    if (node.as<Binary>()) return visit_binary(trace, node, operand);
    if (node.as<Unary>()) return visit_unary(trace, node);
    if (const auto* op = node.as<Quantize>(); op && trace.is_linear() && !op->to.quantization.is_per_axis()) {
      note_quantization(trace, op->to);
    } else if (const auto* clip = node.as<Clip>(); clip && is_integer(trace.x.dtype())) {
      note_threshold(trace, clip->high);
      follow(trace, node);
    } else if (node.as<Reduce>() || node.as<CumSum>()) {
      uses_.may_be_mask |= trace.is_linear();
      if (is_integer(trace.x.dtype())) follow(trace, node, Descent::mixed);
    } else if (node.as<MatMul>() && operand < 2 && origin_of(node.inputs[1 - operand]).is_constant()) {
      if (trace.is_linear()) follow(trace, node, Descent::mixed);  // positions times frequencies
    }
  }

  void visit_unary(const Trace& trace, const Node& node) {
    const UnaryFn fn = node.as<Unary>()->fn;
    if (fn == UnaryFn::sqrt || fn == UnaryFn::rsqrt || fn == UnaryFn::log) note_positive_use(trace);
    if (fn == UnaryFn::sin || fn == UnaryFn::cos) widen_to(kPositions);
    if (fn == UnaryFn::neg) return follow_scaled(trace, node, -1, 0);
    if (!is_integer(trace.x.dtype())) return;
    widen_to(kPlainNumbers);
    follow(trace, node, Descent::mixed);
  }

  void visit_binary(const Trace& trace, const Node& node, size_t operand) {
    const BinaryFn fn = node.as<Binary>()->fn;
    const Value other = node.inputs[1 - operand];
    if (is_comparison(fn)) return note_comparison(trace, fn, other);
    const bool is_whole = is_integer(trace.x.dtype()) && !trace.x.is_quantized();
    const bool is_quotient = fn == BinaryFn::div || fn == BinaryFn::floor_div;
    const bool is_remainder = fn == BinaryFn::floor_mod || fn == BinaryFn::trunc_mod;
    const bool is_shift = fn == BinaryFn::shift_left || fn == BinaryFn::shift_right;
    const bool is_bitwise = fn == BinaryFn::bit_and || fn == BinaryFn::bit_or || fn == BinaryFn::bit_xor;
    if (operand == 1 ? is_quotient || is_remainder : fn == BinaryFn::pow) note_positive_use(trace);
    if (trace.descent != Descent::wrapped) {
      if (fn == BinaryFn::pow || (is_shift && operand == 1)) uses_.is_count = true;
      if (is_whole) widen_to(kPlainNumbers);
      uses_.is_hashed |= is_whole && (is_bitwise || (operand == 0 && (is_quotient || is_remainder || is_shift)));
    }

    if (const std::optional<double> number = single_number(other); number && trace.is_linear()) {
      if (fn == BinaryFn::add) return follow_scaled(trace, node, 1, *number);
      if (fn == BinaryFn::sub)
        return follow_scaled(trace, node, operand == 0 ? 1 : -1, operand == 0 ? -*number : *number);
      if (fn == BinaryFn::mul) return follow_scaled(trace, node, *number, 0);
      if (is_quotient && operand == 0) return follow_scaled(trace, node, 1 / *number, 0);
      if (fn == BinaryFn::min || fn == BinaryFn::max) return follow(trace, node);
    }
    if (is_whole) {
      const bool wraps = (is_remainder && operand == 0) || (fn == BinaryFn::bit_and && other.is_constant());
      follow(trace, node, wraps ? Descent::wrapped : Descent::mixed);
    } else if (fn == BinaryFn::mul && origin_of(other).is_constant()) {
      follow(trace, node, Descent::mixed);
    } else {
      uses_.may_be_mask |= fn == BinaryFn::mul && trace.is_linear();
    }
  }

  void note_positive_use(const Trace& trace) {
    uses_.is_positive |= trace.is_linear() && trace.scale > 0 && trace.offset >= 0 && trace.offset < trace.scale;
  }

  // 1 - x and (1 - x) * -1e4 are what becomes of masks. x / 255 and x - 128 are what becomes of pixels.
  void note_scaling(const Trace& trace) {
    constexpr double kMasking = 1e3;
    if (!trace.is_linear()) return;
    const bool is_complement = trace.offset == -trace.scale;
    uses_.is_mask |= is_complement && (std::abs(trace.scale) >= kMasking || (trace.scale == -1 && is_whole_input()));
    const double zero_at = trace.input_for(0);
    const bool is_for_pixels = (trace.scale > 1 / 257.0 && trace.scale < 1 / 126.0) || (zero_at > 100 && zero_at < 130);
    if (!is_for_pixels || !trace.x.is_float()) return;
    widen_to(kPositions);
    if (!uses_.expected) uses_.expected = {0, 255};
  }

  bool is_whole_input() const { return is_integer(input_.dtype()) && byte_size(input_.dtype()) >= 4; }

  void note_quantization(const Trace& trace, const Encoding& to) {
    const auto input_for = [&](int64_t stored) {
      return trace.input_for(to.quantization.scale() * static_cast<double>(stored - to.quantization.zero_point()));
    };
    const double a = input_for(lowest(to.dtype));
    const double b = input_for(highest(to.dtype));
    uses_.expected = {std::min(a, b), std::max(a, b)};
  }

  void note_detection_use(const Node& node, size_t operand) {
    if (node.as<NonMaxSuppression>() && operand == 2) uses_.expected = {0.1, 0.9};  // an overlap
    const auto* op = node.as<RoiAlign>();
    if (!op || operand != 1 || !(op->spatial_scale > 0)) return;
    const int64_t side = known(min(node.inputs[0].dim(2), node.inputs[0].dim(3))).value_or(1);
    uses_.expected = {0, static_cast<double>(side) / op->spatial_scale};
    uses_.is_boxes = input_.rank() > 0 && input_.dim(-1) == 4;
  }

  void note_threshold(const Trace& trace, double threshold) {
    constexpr double kFarthest = 1e5;
    const double at = trace.input_for(threshold);
    if (trace.is_linear() && at > 1 && at < kFarthest) widen_to(2 * at);
  }

  void note_comparison(const Trace& trace, BinaryFn fn, Value other) {
    if (trace.descent == Descent::wrapped) return;
    const bool tests_equality = fn == BinaryFn::equal || fn == BinaryFn::not_equal;
    other = origin_of(other);
    std::optional<int64_t> counted;  // the other side is 0, 1, 2 and so on
    if (const auto* iota = other.made_by<Iota>()) counted = known(iota->count);
    if (other.is_constant() && other.constant().count() > 1) {
      const int64_t count = other.constant().count();
      if (other.constant().ints() == axis_range(0, count)) counted = count;
    }

    if (counted && tests_equality) {  // a one-hot
      note_index(trace, *counted);
    } else if (counted) {
      note_length(trace, *counted);
    } else if (const std::optional<double> number = single_number(other)) {
      if (tests_equality && trace.is_linear()) uses_.compared_to.push_back(trace.input_for(*number));
      note_threshold(trace, *number);
    } else {
      uses_.is_count = true;  // as the end of a loop is
    }
  }

  void note_index_use(const Trace& trace, const Node& node, size_t operand) {
    const Value data = node.inputs[0];
    const auto into = [&](int axis) { note_index(trace, known(data.dim(axis)).value_or(1)); };
    if (node.as<RoiAlign>() && operand == 2) into(0);
    if (const auto* op = node.as<BlockGather>()) note_index(trace, op->weights.rows());
    if (operand != 1) return;
    if (const auto* op = node.as<Gather>()) into(op->axis);
    if (const auto* op = node.as<GatherElements>()) into(op->axis);
    if (const auto* op = node.as<ScatterElements>()) {
      into(op->axis);
      uses_.scatters |= op->combine == Combine::replace;
    }
    if (const auto* op = node.as<ScatterND>()) uses_.scatters |= op->combine == Combine::replace;
    if (node.as<GatherND>() || node.as<ScatterND>()) {
      const int first = node.as<GatherND>() ? node.as<GatherND>()->batch_dims : 0;
      for (int i = 0; i < node.inputs[1].dim(-1).value(); ++i) into(first + i);
    }
  }

  void note_index(const Trace& trace, int64_t size) {
    uses_.feeds_index = true;
    if (trace.descent == Descent::wrapped || (input_.is_float() && !trace.is_unchanged())) return;
    if (!trace.is_linear() || trace.scale < 0) {
      uses_.has_hidden_bounds = true;
      return;
    }
    const ValueBounds taken{std::max(std::ceil(trace.input_for(0)), 0.0),
                            std::ceil(trace.input_for(static_cast<double>(size)) - 1e-6) - 1};
    const ValueBounds before = uses_.indices.value_or(taken);
    const double low = std::max(before.low, taken.low);
    uses_.indices = {low, std::max(low, std::min(before.high, taken.high))};
  }

  // A length that was divided on its way is that of a longer axis, which is one of the inputs'.
  void note_length(const Trace& trace, int64_t size) {
    constexpr double kSlack = 1.25;
    if (!trace.is_linear() || trace.scale < 0) {
      uses_.is_count = true;
      return;
    }
    double length = std::min(trace.input_for(static_cast<double>(size)), 1e9);
    if (!trace.is_unchanged()) {
      double nearest = kInfinity;
      for (const auto& [symbol, side] : sizes_) {
        const auto whole = static_cast<double>(side.value());
        if (std::pair(std::abs(whole - length), whole) < std::pair(std::abs(nearest - length), nearest))
          nearest = whole;
      }
      if (nearest < length * kSlack && length < nearest * kSlack) length = nearest;
    }
    if (length < 1) return;
    uses_.length = std::min(static_cast<int64_t>(length), uses_.length.value_or(highest(DType::int64)));
  }

  // A size that the input sets is a length if it cuts an axis short, or must equal one.
  void note_size_use(const Trace& trace, Dim symbol) {
    uses_.is_count |= trace.descent != Descent::wrapped;
    uses_.is_positive |= trace.is_linear();
    const auto note_if_covers = [&](Dim part, Dim whole) {
      const std::optional<int64_t> size = known(whole);
      if (!size || !mentions(part, symbol)) return;
      sizes_[symbol] = *size;
      const bool covers = known(part) == size;
      sizes_.erase(symbol);
      if (covers) note_length(trace, *size);
    };
    for (const Node* node : trace.graph->nodes()) {
      const auto* slice = node->as<Slice>();
      for (int axis = 0; slice && axis < std::ssize(slice->ranges); ++axis) {
        note_if_covers(slice->ranges[axis].count, node->input(0).dim(axis));
      }
    }
    for (const SizeLink& link : size_links(*trace.graph)) {
      if (link.at_most) continue;
      note_if_covers(link.a, link.b);
      note_if_covers(link.b, link.a);
    }
  }

  // A body's last inputs are the node's.
  void enter_bodies(Trace trace, const Node& node, size_t operand) {
    const size_t controls = node.as<Loop>() ? 2 : 1;
    if (operand < controls) {
      uses_.is_count |= is_integer(trace.x.dtype());
      return;
    }
    for (const Body& body : node.bodies) {
      const Values ports = body.graph->input_values();
      for (size_t i = controls; i < node.inputs.size(); ++i) {
        const size_t from_end = node.inputs.size() - i;
        if (from_end > ports.size()) continue;
        const Value inner = ports[ports.size() - from_end];
        for (int axis = 0; axis < std::min(inner.rank(), node.inputs[i].rank()); ++axis) {
          const std::optional<int64_t> size = known(node.inputs[i].dim(axis));
          if (size && inner.dim(axis).is_symbol()) sizes_[inner.dim(axis)] = *size;
        }
        if (i != operand) continue;
        trace.x = inner;
        trace.graph = body.graph.get();
        follow(trace);
      }
    }
  }

  Value input_;
  Bindings sizes_;
  InputUses uses_;
  ValueSet seen_;
  std::vector<Trace> pending_;
};

}  // namespace

InputUses uses_of(const Graph& graph, Value input, const Bindings& sizes) { return Tracer(graph, input, sizes).run(); }

}  // namespace opfit
