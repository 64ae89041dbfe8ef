#include "formats/tensorflow/expand.h"

#include <algorithm>

#include "formats/common/unique_names.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/functionalize.h"
#include "formats/tensorflow/output_names.h"
#include "formats/tensorflow/read_tensor.h"
#include "formats/tensorflow/tensorflow.h"
#include "support/interrupt.h"
#include "support/limits.h"
#include "support/lists.h"

namespace opfit::tensorflow {
namespace {

bool is_variable(std::string_view op) { return op == "VarHandleOp" || op == "VariableV2" || op == "Variable"; }
bool is_if(std::string_view op) { return op == "If" || op == "StatelessIf"; }
bool is_case(std::string_view op) { return op == "Case" || op == "StatelessCase"; }
bool is_while(std::string_view op) { return op == "While" || op == "StatelessWhile"; }

// Whether the op changes the variable that is its first input.
bool writes_variable(std::string_view op) {
  constexpr std::string_view kPrefixes[] = {
      "Assign",        "Apply",           "SparseApply",         "CountUpTo",
      "ResourceApply", "ResourceScatter", "ResourceSparseApply", "ResourceCountUpTo",
      "Rng",           "Stateful"};
  return op.ends_with("Assign") || (op.starts_with("Scatter") && op != "ScatterNd") ||
         std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return op.starts_with(prefix); });
}

// A graph under construction.
struct Scope {
  Graph& graph;
  ValueMap<Value> variables;  // for each variable's handle, what it holds now
  Values assigned;            // handles

  Value current(Value x) const { return variables.contains(x) ? variables.at(x) : x; }
};

// One call of a function.
struct Call {
  const Function& function;
  NodeIndex index;
  std::map<Endpoint, Value> values;
  std::vector<int64_t> outputs_read;  // for each node, 1 more than the highest index that is read
};

class Expander {
 public:
  Expander(Library& library, const VariableLookup& stored, const Owner& owner, Graph& graph)
      : library_(library), stored_(stored), owner_(owner), main_{graph} {}

  Values run(const Function& main) {
    for (const NodeDef& node : main.nodes) names_.claim(node.name);
    Values results = inline_call(main_, main, main_.graph.input_values());
    for (Value& result : results) result = main_.current(result);
    for (const Value handle : main_.assigned) {
      const NodeDef last{.op = "AssignVariableOp", .attributes = {{kNewState, 1}}};
      add_node(main_, last, names_.like(handle.name() + "/assign"), {handle, main_.current(handle)}, 0).has_effects =
          true;
      handle.producer()->has_effects = true;
    }
    return results;
  }

 private:
  Values inline_call(Scope& scope, const Function& function, const Values& arguments) {
    if (has_dataflow_control(function)) return inline_call(scope, functionalized(function), arguments);
    require(++depth_ <= limits::kNesting, "its functions are nested more than {} deep", limits::kNesting);
    require(arguments.size() == function.arguments.size(), "a function with {} arguments is given {}",
            function.arguments.size(), arguments.size());
    spend(std::ssize(function.nodes) + std::ssize(arguments) + 1);
    Call call{function, NodeIndex(function), {}, std::vector<int64_t>(function.nodes.size(), 0)};
    for (size_t i = 0; i < arguments.size(); ++i) call.values.emplace(function.arguments[i], arguments[i]);
    for (const size_t position : needed_nodes(call)) {
      const NodeDef& node = function.nodes[position];
      Values inputs;
      for (const Endpoint& input : node.inputs) inputs.push_back(value_of(call, input));
      const Values outputs = add(scope, node, inputs, call.outputs_read[position]);
      spend(std::ssize(inputs) + std::ssize(outputs));
      for (int64_t i = 0; i < std::ssize(outputs); ++i) call.values.emplace(Endpoint{node.name, i}, outputs[i]);
    }
    Values results;
    for (const Endpoint& result : function.results) results.push_back(value_of(call, result));
    --depth_;
    return results;
  }

  // Functions that each call the next twice would otherwise grow without bound.
  void spend(int64_t steps) {
    poll_interrupt();
    steps_ += steps;
    require(steps_ <= 2 * limits::kNodes, "it is too large with its functions inlined");
  }

  static Value value_of(const Call& call, const Endpoint& tensor) {
    const auto found = call.values.find(tensor);
    if (found == call.values.end()) decline("there is no tensor \"{}\"", tensor.name());
    return found->second;
  }

  // In an order that respects control inputs too, which is what orders the reads and writes of a variable.
  static std::vector<size_t> needed_nodes(Call& call) {
    enum class Mark : uint8_t { unseen, open, placed };
    const std::vector<NodeDef>& nodes = call.function.nodes;
    std::vector<Mark> marks(nodes.size(), Mark::unseen);
    std::vector<std::pair<size_t, size_t>> stack;  // a node, and the next of its inputs to look at
    std::vector<size_t> order;
    const auto visit = [&](const Endpoint& tensor, bool is_read) {
      if (call.values.contains(tensor)) return;
      const size_t position = call.index.position(tensor.node);
      if (is_read) call.outputs_read[position] = std::max(call.outputs_read[position], tensor.index + 1);
      require(marks[position] != Mark::open, "the graph has a cycle through \"{}\"", tensor.node);
      if (marks[position] == Mark::placed) return;
      marks[position] = Mark::open;
      stack.emplace_back(position, 0);
    };
    const auto visit_all = [&](const Endpoint& root, bool is_read) {
      for (visit(root, is_read); !stack.empty();) {
        const size_t position = stack.back().first;
        const size_t next = stack.back().second++;
        const NodeDef& node = nodes[position];
        if (next < node.inputs.size()) {
          visit(node.inputs[next], true);
        } else if (next < node.inputs.size() + node.after.size()) {
          visit({node.after[next - node.inputs.size()]}, false);
        } else {
          marks[position] = Mark::placed;
          order.push_back(position);
          stack.pop_back();
        }
      }
    };
    for (const std::string& name : call.function.effects) visit_all({name}, false);
    for (const Endpoint& result : call.function.results) visit_all(result, true);
    return order;
  }

  Values add(Scope& scope, const NodeDef& def, const Values& inputs, int64_t outputs_read) {
    const std::string name = depth_ == 1 || &scope != &main_ ? def.name : names_.like(def.name);
    if (def.attributes.has(kRefusal)) return add_node(scope, def, name, {}, outputs_read).outputs;
    if (def.op == "NoOp") return {};
    if (def.op == "Const") {
      if (Tensor tensor = read_tensor(def.tensor, owner_)) return {scope.graph.add_constant(std::move(tensor), name)};
    }
    if (is_variable(def.op)) return {add_variable(scope, def, name)};
    if (def.op == "IdentityN") return add_identities(scope, name, inputs);
    if (const Function* called = library_.called_by(def)) {
      return add_identities(scope, name, inline_call(scope, *called, inputs));
    }
    if (is_if(def.op) || is_case(def.op) || is_while(def.op)) return add_control(scope, def, name, inputs);

    const bool takes_variable = !inputs.empty() && scope.variables.contains(inputs[0]);
    if (takes_variable && def.op == "Identity" && def.attributes.text("T", "") == "opaque") return {inputs[0]};
    if (takes_variable && &scope == &main_ && assign(def, name, inputs)) return {};
    Node& node = add_node(scope, def, name, current(scope, inputs), std::max(output_count(def), outputs_read));
    // A handle that came out of a condition is no known variable's, but writing through it still has an effect.
    const bool takes_handle = def.op.ends_with("VariableOp") || def.op.starts_with("Resource");
    if ((takes_variable || takes_handle) && writes_variable(def.op)) {
      node.has_effects = true;
      node.attributes.set({kRefusal,
                           "it changes a variable; only AssignVariableOp, AssignAddVariableOp and AssignSubVariableOp "
                           "may, outside conditions and loops"});
    }
    if (def.op == "PlaceholderWithDefault") node.output().data().type = placeholder_type(def);
    return node.outputs;
  }

  static Values current(const Scope& scope, Values values) {
    for (Value& value : values) value = scope.current(value);
    return values;
  }

  Node& add_node(Scope& scope, const NodeDef& def, const std::string& name, Values inputs, int64_t outputs) {
    Node node;
    node.dialect = kDialect;
    node.type = def.op;
    node.name = name;
    node.attributes = def.attributes;
    node.inputs = std::move(inputs);
    for (int64_t i = 0; i < outputs; ++i) {
      node.outputs.push_back(scope.graph.add_value(Type::unknown(), Endpoint{name, i}.name()));
    }
    const auto layer = static_cast<int>(main_.graph.size());
    node.sources = {std::make_shared<Source>(Source{.index = layer, .op = def.op, .name = name})};
    return scope.graph.append(std::move(node));
  }

  // One node for each, so that a cut can keep one result and drop the others.
  Values add_identities(Scope& scope, const std::string& name, Values values) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (scope.variables.contains(values[i])) continue;
      values[i] = add_node(scope, {.op = "Identity"}, Endpoint{name, i}.name(), {values[i]}, 1).output();
    }
    return values;
  }

  Value add_variable(Scope& scope, const NodeDef& def, const std::string& name) {
    NodeDef plain{.op = def.op};
    Values stored;
    try {
      require(depth_ == 1, "it makes a variable inside a function");
      stored = {scope.graph.add_constant(stored_(def.name), name)};
    } catch (const Refusal& refusal) {
      plain.attributes.set({kRefusal, refusal.what()});
    }
    const Value handle = add_node(scope, plain, name, stored, 1).output();
    if (!stored.empty()) scope.variables[handle] = handle;
    return handle;
  }

  // Returns false if the node is no assignment.
  bool assign(const NodeDef& def, const std::string& name, const Values& inputs) {
    const bool adds = def.op == "AssignAddVariableOp";
    const bool replaces = def.op == "AssignVariableOp";
    if (!replaces && !adds && def.op != "AssignSubVariableOp") return false;
    Value value = main_.current(checked_at(inputs, 1, "the inputs of an assignment"));
    const NodeDef step{.op = replaces ? "Identity" : (adds ? "AddV2" : "Sub")};
    value = add_node(main_, step, name, replaces ? Values{value} : current(main_, inputs), 1).output();
    if (main_.current(inputs[0]) == inputs[0]) main_.assigned.push_back(inputs[0]);
    main_.variables[inputs[0]] = value;
    return true;
  }

  std::vector<const Function*> functions_of(const NodeDef& def) {
    std::vector<const Function*> functions;
    for (const auto& body : def.bodies) functions.push_back(body.get());
    if (!functions.empty()) return functions;
    Strings names = def.attributes.texts("branches");
    if (is_if(def.op)) names = {def.attributes.text("then_branch"), def.attributes.text("else_branch")};
    if (is_while(def.op)) names = {def.attributes.text("cond"), def.attributes.text("body")};
    for (const std::string& name : names) functions.push_back(&library_.at(name));
    return functions;
  }

  Graph body_of(const Scope& outer, const Function& function, std::span<const Value> arguments) {
    Graph graph;
    Scope scope{graph};
    for (const Value argument : arguments) {
      const Value input = graph.add_input(Type::unknown(), argument.name());
      if (outer.variables.contains(argument)) scope.variables[input] = input;
    }
    for (const Value result : inline_call(scope, function, graph.input_values()))
      graph.add_output(result, result.name());
    return graph;
  }

  Values add_control(Scope& scope, const NodeDef& def, const std::string& name, const Values& inputs) {
    // Importing a loop may import its body several times, so the time grows steeply with the depth.
    constexpr int kDeepestLoop = 6;
    const bool loops = is_while(def.op);
    const std::vector<const Function*> functions = functions_of(def);
    require(!inputs.empty() && !functions.empty(), "{} \"{}\" has no inputs or no functions", def.op, name);
    loop_depth_ += loops ? 1 : 0;
    require(loop_depth_ <= kDeepestLoop, "its loops are nested more than {} deep", kDeepestLoop);
    const size_t count = functions.back()->results.size();
    std::vector<Body> bodies;
    for (const Function* function : functions) {
      const bool is_first = bodies.empty();
      require(function->results.size() == (loops && is_first ? 1 : count) && (!loops || count == inputs.size()),
              "a function of {} \"{}\" has {} results", def.op, name, function->results.size());
      std::string role = std::to_string(bodies.size());
      if (loops) role = is_first ? "cond" : "body";
      if (is_if(def.op)) role = is_first ? "then" : "else";
      bodies.push_back(
          {role, std::make_shared<Graph>(body_of(scope, *function, std::span(inputs).subspan(loops ? 0 : 1)))});
    }
    loop_depth_ -= loops ? 1 : 0;

    Node& node = add_node(scope, {.op = def.op}, name, current(scope, inputs), static_cast<int64_t>(count));
    node.bodies = std::move(bodies);
    Values outputs = node.outputs;
    for (size_t i = 0; loops && i < count; ++i) {
      const Graph& body = node.body("body");
      const bool is_same_variable =
          scope.variables.contains(inputs[i]) && body.outputs()[i].value == body.inputs()[i].value;
      if (is_same_variable) outputs[i] = inputs[i];
    }
    return outputs;
  }

  Library& library_;
  const VariableLookup& stored_;
  const Owner& owner_;
  Scope main_;
  UniqueNames names_;
  int depth_ = 0;
  int loop_depth_ = 0;
  int64_t steps_ = 0;
};

}  // namespace

Type placeholder_type(const NodeDef& node) {
  const Attributes& attributes = node.attributes;
  const DType dtype = dtype_named(attributes.text("dtype")).value_or(DType::opaque);
  return input_type(dtype, attributes.has("shape") ? std::optional(attributes.integers("shape")) : std::nullopt);
}

Values expand(const Function& main, Library& library, const VariableLookup& stored, const Owner& owner, Graph& graph) {
  return Expander(library, stored, owner, graph).run(main);
}

}  // namespace opfit::tensorflow
