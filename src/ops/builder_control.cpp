#include <algorithm>
#include <limits>

#include "ops/builder.h"
#include "support/limits.h"

namespace opfit {
namespace {

// A subgraph under construction. It shares no symbols with the outer graph, so each outer size gets an inner symbol.
class Scope {
 public:
  Builder b;

  Value input(const Type& outer) {
    Type type = outer;
    for (Dim& dim : type.shape) {
      if (!dim.is_known() && !inner_.contains(dim)) name(dim, dim.low() > 0 ? Dim::input_symbol() : Dim::symbol());
      dim = inside(dim);
    }
    return b.input(type);
  }

  // Returns the arguments as the subgraph sees them. Constants are copied in rather than made inputs. A Dims tensor
  // becomes an input, but its elements stay known as symbolic sizes.
  Values arguments(const Values& outer) {
    Values inner;
    for (const Value value : outer) {
      inner.push_back(value.is_constant() ? b.constant(value.constant(), value.name()) : input(value.type()));
    }
    for (size_t i = 0; i < outer.size(); ++i) {
      if (const auto* dims = outer[i].made_by<Dims>()) inner[i] = sizes(*dims, inner[i]);
    }
    return inner;
  }

  Dim inside(Dim dim) const { return dim.is_known() ? dim : inner_.at(dim); }

  // Expresses a size of the subgraph in outer symbols; nullopt if it depends on what the subgraph computes.
  std::optional<Dim> outside(Dim dim) const {
    Shape symbols;
    dim.collect_symbols(symbols);
    if (!std::all_of(symbols.begin(), symbols.end(), [&](Dim s) { return outer_.contains(s); })) return std::nullopt;
    return dim.substituted(outer_);
  }

  Body finish(std::string role, const Values& outputs) {
    return {std::move(role), std::make_shared<Graph>(b.finish(outputs))};
  }

 private:
  void name(Dim outer, Dim symbol) {
    inner_[outer] = symbol;
    outer_[symbol] = outer;
  }

  Value sizes(Dims dims, Value given) {
    for (size_t i = 0; i < dims.values.size(); ++i) {
      Dim& dim = dims.values[i];
      if (!dim.is_known() && !inner_.contains(dim)) {
        const Value element = b.slice(b.reshape(given, {-1}), 0, static_cast<int64_t>(i), 1);
        name(dim, b.to_dims(element, dim.low() >= 0)[0]);
      }
      dim = inside(dim);
    }
    return b.add(dims, Values{});
  }

  Bindings inner_;
  Bindings outer_;
};

void append_variables(Values& inputs, const Values& arguments) {
  for (const Value value : arguments) {
    if (!value.is_constant()) inputs.push_back(value);
  }
}

Value scalar_of(Builder& b, Value x, DType dtype) { return b.cast(b.reshape(x, {}), dtype); }

Values append_control(Builder& b, const Op& op, Values inputs, std::vector<Body> bodies) {
  const Types results = op.infer(types_of(inputs));
  Node node;
  node.op = op;
  node.inputs = std::move(inputs);
  node.bodies = std::move(bodies);
  return b.append(std::move(node), results).outputs;
}

// Gives a new symbol to each size of a loop-carried value that an iteration changes. Returns whether there were any.
bool widen(Type& carried, std::vector<bool>& varies, const Type& before, const Type& after) {
  require(before.encoding() == after.encoding() && before.rank() == after.rank(),
          "a carried value enters the loop as {} and leaves it as {}", before, after);
  bool changed = false;
  for (int axis = 0; axis < carried.rank(); ++axis) {
    if (varies[axis] || before.shape[axis] == after.shape[axis]) continue;
    carried.shape[axis] = Dim::symbol();
    varies[axis] = true;
    changed = true;
  }
  return changed;
}

// Limits how often loop bodies are rebuilt. Rebuilding one also rebuilds the loops inside it, so the cost doubles with
// each level of nesting.
class Nest {
 public:
  Nest() {
    if (depth++ == 0) rebuilt_bodies = 0;
  }
  Nest(const Nest&) = delete;
  Nest& operator=(const Nest&) = delete;
  ~Nest() { --depth; }

  static void count_rebuilt_body() {
    require(++rebuilt_bodies <= limits::kUnrolledSteps, "the shapes in its nested loops do not settle in {} passes",
            limits::kUnrolledSteps);
  }

 private:
  static inline thread_local int depth = 0;
  static inline thread_local int64_t rebuilt_bodies = 0;
};

bool is_always_true(Value condition) { return known_scalar(condition).value_or(0) != 0; }

}  // namespace

Values Builder::branch(Value condition, const Values& arguments, const BodyMaker& make_then,
                       const BodyMaker& make_else) {
  condition = scalar_of(*this, condition, DType::boolean);
  if (condition.is_constant()) return (is_always_true(condition) ? make_then : make_else)(*this, arguments);

  Scope yes;
  Scope no;
  const Values if_true = make_then(yes.b, yes.arguments(arguments));
  const Values if_false = make_else(no.b, no.arguments(arguments));
  require(if_true.size() == if_false.size(), "its branches have {} and {} outputs", if_true.size(), if_false.size());

  If op;
  for (size_t i = 0; i < if_true.size(); ++i) {
    Type type = if_true[i].type();
    const Type& other = if_false[i].type();
    require(type.encoding() == other.encoding() && type.rank() == other.rank(),
            "one branch gives {} and the other {}, and which is taken is known only at run time", type, other);
    for (int axis = 0; axis < type.rank(); ++axis) {
      const std::optional<Dim> size = yes.outside(type.shape[axis]);
      type.shape[axis] = size && size == no.outside(other.shape[axis]) ? *size : Dim::symbol();
    }
    op.results.push_back(type);
  }
  Values inputs{condition};
  append_variables(inputs, arguments);
  return append_control(*this, op, inputs, {yes.finish("then", if_true), no.finish("else", if_false)});
}

Values Builder::loop(Value most_trips, Value go_on, const Values& carried, const Values& unchanging,
                     const BodyMaker& make_body) {
  Values inputs{most_trips ? scalar_of(*this, most_trips, DType::int64) : dim(std::numeric_limits<int64_t>::max()),
                go_on ? scalar_of(*this, go_on, DType::boolean) : scalar(1, DType::boolean)};
  inputs.insert(inputs.end(), carried.begin(), carried.end());
  append_variables(inputs, unchanging);

  Loop op{.carried = static_cast<int>(carried.size()), .results = types_of(carried)};
  std::vector<std::vector<bool>> varies;
  for (const Value value : carried) varies.emplace_back(value.rank(), false);

  for (const Nest nest;; Nest::count_rebuilt_body()) {
    Scope scope;
    Values given{scope.b.input({DType::int64})};
    for (const Type& type : op.results) given.push_back(scope.input(type));
    for (const Value value : scope.arguments(unchanging)) given.push_back(value);
    Values outputs = make_body(scope.b, given);
    require(outputs.size() > carried.size(), "its body has too few outputs");
    outputs[0] = scalar_of(scope.b, outputs[0], DType::boolean);

    bool changed = false;
    for (size_t i = 0; i < carried.size(); ++i) {
      changed |= widen(op.results[i], varies[i], given[i + 1].type(), outputs[i + 1].type());
    }
    if (changed) continue;

    Shape varying;
    for (size_t i = 0; i < carried.size(); ++i) {
      for (int axis = 0; axis < carried[i].rank(); ++axis) {
        if (varies[i][axis]) varying.push_back(op.results[i].shape[axis]);
      }
    }
    const auto steady_size = [&](Dim inner) {
      const std::optional<Dim> size = scope.outside(inner);
      Shape symbols;
      if (size) size->collect_symbols(symbols);
      const bool is_steady =
          size && std::find_first_of(symbols.begin(), symbols.end(), varying.begin(), varying.end()) == symbols.end();
      return is_steady ? *size : Dim::symbol();
    };
    const std::optional<Shape> limit = known_dims(inputs[0]);
    const bool runs_to_limit = most_trips && limit && is_always_true(inputs[1]) && is_always_true(outputs[0]);
    const Dim trips = runs_to_limit ? max(limit->front(), 0) : Dim::symbol();
    for (size_t i = carried.size() + 1; i < outputs.size(); ++i) {
      require(!outputs[i].quantization().is_per_axis(), "a scanned value has a scale for each channel");
      Shape shape{trips};
      for (const Dim size : outputs[i].shape()) shape.push_back(steady_size(size));
      op.results.push_back(outputs[i].type().with_shape(shape));
    }
    return append_control(*this, op, inputs, {scope.finish("body", outputs)});
  }
}

}  // namespace opfit
