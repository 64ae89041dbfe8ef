#include "formats/common/control.h"

#include "formats/tflite/gaps.h"
#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

Body make_body(const char* role, Graph graph) { return {role, std::make_shared<Graph>(std::move(graph))}; }

// LiteRT checks the shapes in both branches before it runs either, and sizes that are valid for the taken branch may be
// invalid for the other. The check stops at a RESHAPE to a computed shape, and resumes only if the branch runs. So this
// copy of `branch` passes each dynamic argument through such a RESHAPE, and takes the shapes as extra inputs.
Graph checked_when_taken(const Lowering& outer, const Graph& branch, const Values& arguments) {
  Lowering b(outer.format(), outer.options());
  Values in;
  for (const Port& port : branch.inputs()) in.push_back(b.input(port.value.type()));
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].type().is_static()) continue;
    in[i] = b.emit("RESHAPE", {in[i], b.input({DType::int32, {in[i].rank()}})}, in[i].type());
  }
  return b.finish(b.inline_graph(branch, in));
}

Outcome lower_if(Lowering& b, const If&, const Node& n) {
  const Values arguments(n.inputs.begin() + 1, n.inputs.end());
  Values inputs = n.inputs;
  for (const Value x : arguments) {
    if (!x.type().is_static() && b.options().has_gap(gap::kUntakenBranch)) inputs.push_back(int32_list(b, x.shape()));
  }
  const auto branch = [&](const char* role) {
    return inputs == n.inputs ? n.body(role).clone() : checked_when_taken(b, n.body(role), arguments);
  };
  Node& node = b.emit_node("IF", inputs, n.output_types());
  node.bodies = {make_body("then_subgraph_index", branch("then")), make_body("else_subgraph_index", branch("else"))};
  return node.outputs;
}

bool is_true(Value condition) { return known_scalar(condition) == 1.0; }

// A scan output: a value that the loop stacks over its iterations. If the final shape is known in advance, each
// iteration writes into a preallocated tensor, which keeps the body's sizes static. Otherwise each iteration appends to
// a flat list, and also carries the item's shape if that is not known in advance.
class Scan {
 public:
  Scan(const Type& stacked, std::optional<Dim> trips, const Node& n)
      : stacked_(stacked),
        item_(stacked.shape.begin() + 1, stacked.shape.end()),
        has_item_(is_known_beforehand(item_, n.inputs)) {
    if (has_item_ && is_among(stacked, kNumbers | kBool)) trips_ = trips;
  }

  size_t state_size() const { return has_item_ ? 1 : 2; }

  Values initial_state(Builder& b) const {
    if (trips_) {
      Shape shape = stacked_.shape;
      shape.front() = max(*trips_, 1);  // LiteRT checks the body's shapes even if it never runs
      return {b.full(shape, 0, stacked_.dtype)};
    }
    // WHILE cannot start from an empty tensor, so the list starts with an element that is dropped afterwards.
    Values state{b.constant(Tensor::zeros(stacked_.dtype, {1}).with_quantization(stacked_.quantization))};
    if (!has_item_) {
      Ints sizes;
      for (const Dim size : item_) sizes.push_back(size.is_known() ? size.value() : 0);
      state.push_back(b.ints(sizes, DType::int32));
    }
    return state;
  }

  Types state_types(const Values& initial) const {
    Types types = types_of(initial);
    if (!trips_) types.front().shape = {Dim::symbol()};
    return types;
  }

  Values next_state(Lowering& body, const Values& state, Value item, Value trip) const {
    if (trips_) {
      Value start = body.cast(body.reshape(trip, {1}), DType::int32);
      if (item.rank() > 0) start = body.concat({start, body.ints(Ints(item.rank(), 0), DType::int32)}, 0);
      return {body.emit("DYNAMIC_UPDATE_SLICE", {state[0], body.unsqueeze(item, {0}), start}, state[0].type())};
    }
    Values next{body.concat({state[0], body.reshape(item, {item.type().count()})}, 0)};
    if (!has_item_) next.push_back(int32_list(body, item.shape()));
    return next;
  }

  Value result(Lowering& b, const Values& state, Value trips_made) const {
    if (trips_) return b.slice(state[0], 0, 0, *trips_);
    Value shape = b.cast(b.reshape(trips_made, {1}), DType::int32);
    if (!item_.empty()) shape = b.concat({shape, has_item_ ? int32_list(b, item_) : state[1]}, 0);
    return b.emit("RESHAPE", {b.slice(state[0], 0, 1, state[0].dim(0) - 1), shape}, stacked_);
  }

 private:
  Type stacked_;
  Shape item_;
  bool has_item_;
  std::optional<Dim> trips_;
};

// WHILE's state is: the iteration number, the maximum trip count, the condition, the body's other inputs, and the state
// of each Scan.
constexpr size_t kTrip = 0;
constexpr size_t kMostTrips = 1;
constexpr size_t kGoOn = 2;
constexpr size_t kFirstCarried = 3;

Values inputs_for(Builder& b, const Types& state) {
  Values inputs;
  for (const Type& type : state) inputs.push_back(b.input(with_new_symbols(type)));
  return inputs;
}

Values part_of(const Values& values, size_t first, size_t count) {
  const auto begin = values.begin() + static_cast<std::ptrdiff_t>(first);
  return {begin, begin + static_cast<std::ptrdiff_t>(count)};
}

void append(Values& values, const Values& more) { values.insert(values.end(), more.begin(), more.end()); }

Graph condition_graph(const Types& state) {
  Builder b;
  const Values in = inputs_for(b, state);
  return b.finish(Values{b.binary(BinaryFn::logical_and, b.less(in[kTrip], in[kMostTrips]), in[kGoOn])});
}

Graph step_graph(const Lowering& outer, const Loop& op, const Graph& body, const Types& state,
                 const std::vector<Scan>& scans) {
  Lowering b(outer.format(), outer.options());
  const size_t passed = body.inputs().size() - 1;
  const auto carried = static_cast<size_t>(op.carried);

  // The body's own input types say which of its sizes are equal.
  Values in;
  for (size_t i = 0; i < state.size(); ++i) {
    const bool is_passed = i >= kFirstCarried && i < kFirstCarried + passed;
    in.push_back(b.input(is_passed ? body.inputs()[i - kFirstCarried + 1].value.type() : with_new_symbols(state[i])));
  }
  Values arguments{b.cast(in[kTrip], DType::int64)};
  append(arguments, part_of(in, kFirstCarried, passed));
  const Values results = b.inline_graph(body, arguments);

  Values next{b.plus(in[kTrip], 1.0), in[kMostTrips], b.reshape(results.front(), {})};
  append(next, part_of(results, 1, carried));
  append(next, part_of(in, kFirstCarried + carried, passed - carried));
  for (size_t i = 0; i < scans.size(); ++i) {
    const Values scan_state = part_of(in, next.size(), scans[i].state_size());
    append(next, scans[i].next_state(b, scan_state, results[1 + carried + i], in[kTrip]));
  }
  return b.finish(next);
}

// The trip count, if no condition can end the loop early.
std::optional<Dim> fixed_trips(Builder& b, const Node& n) {
  if (!is_true(n.input(1)) || !is_true(n.body("body").outputs().front().value)) return std::nullopt;
  return max(b.to_dims(n.input(0)).front(), 0);
}

// Trips are counted in int32, since TFLite Micro cannot add int64.
Value narrow_count(Builder& b, Value most) {
  if (const std::optional<Value> narrow = as_int32(b, most)) return *narrow;
  return b.cast(b.maximum(b.minimum(most, static_cast<double>(highest(DType::int32))), 0.0), DType::int32);
}

Outcome lower_loop(Lowering& b, const Loop& op, const Node& n) {
  const auto carried = static_cast<size_t>(op.carried);
  Values initial{b.scalar(0, DType::int32)};
  append(initial, n.inputs);
  initial[kMostTrips] = narrow_count(b, n.input(0));
  Types state = types_of(initial);
  for (size_t i = 0; i < carried; ++i) state[kFirstCarried + i] = n.output(i).type();

  std::vector<Scan> scans;
  const std::optional<Dim> trips = n.outputs.size() > carried ? fixed_trips(b, n) : std::nullopt;
  for (size_t i = carried; i < n.outputs.size(); ++i) {
    const Scan& scan = scans.emplace_back(n.output(i).type(), trips, n);
    const Values scan_state = scan.initial_state(b);
    append(initial, scan_state);
    for (const Type& type : scan.state_types(scan_state)) state.push_back(type);
  }

  Node& node = b.emit_node("WHILE", initial, state);
  node.bodies = {make_body("cond_subgraph_index", condition_graph(state)),
                 make_body("body_subgraph_index", step_graph(b, op, n.body("body"), state, scans))};
  Values results = part_of(node.outputs, kFirstCarried, carried);
  size_t first = n.inputs.size() + 1;
  for (const Scan& scan : scans) {
    results.push_back(scan.result(b, part_of(node.outputs, first, scan.state_size()), node.output(kTrip)));
    first += scan.state_size();
  }
  return results;
}

}  // namespace

LoweringPatterns control_patterns() { return {lowering_pattern<If, lower_if>(), lowering_pattern<Loop, lower_loop>()}; }

}  // namespace opfit::tflite::patterns
