#include <algorithm>
#include <map>

#include "formats/tflite/extras.h"
#include "formats/tflite/import/operands.h"

// Each variable becomes a float32 input and output that hold its difference from its initial value. So passing zeros
// resets the model.
namespace opfit::tflite::importing {
namespace {

using VariableName = std::pair<std::string, std::string>;

bool is_variable_op(const Node& n) {
  return n.domain.empty() &&
         (n.type == "VAR_HANDLE" || n.type == "READ_VARIABLE" || n.type == "ASSIGN_VARIABLE" || n.type == "CALL_ONCE");
}

bool keeps_state(const Node& n) {
  return is_variable_op(n) || std::any_of(n.inputs.begin(), n.inputs.end(), extra::is_variable);
}

VariableName variable_of(const Node& n) {
  const Node* handle = n.input(0).producer();
  require(handle != nullptr && handle->type == "VAR_HANDLE", "its variable does not come straight from a VAR_HANDLE");
  return {handle->attributes.text("container", ""), handle->attributes.text("shared_name", "")};
}

// The inputs that a recurrent op updates in place. Its op converter returns their new values after the op's outputs.
Ints updated_inputs(const Node& n) {
  if (n.type == "LSTM" || n.type == "UNIDIRECTIONAL_SEQUENCE_LSTM") return {18, 19};
  if (n.type == "BIDIRECTIONAL_SEQUENCE_LSTM") return {35, 36, 37, 38};
  if (n.type == "BIDIRECTIONAL_SEQUENCE_RNN") return {4, 8};
  if (n.type == "RNN" || n.type == "UNIDIRECTIONAL_SEQUENCE_RNN" || n.type == "SVDF") return {4};
  return {};
}

struct State {
  std::string name;
  Tensor start;
  Value first;    // a placeholder for its value when the model is called
  Value current;  // what it holds after the nodes seen so far
};

Value offset(Builder& b, Value x, const Tensor& start, BinaryFn fn) {
  return start.uniform() == 0.0 ? x : b.binary(fn, x, b.constant(start.real()));
}

class Exposer {
 public:
  explicit Exposer(Graph& graph) : graph_(graph) {}

  void visit(Node& n) {
    if (!is_variable_op(n)) return visit_recurrent(n);
    n.has_effects = false;
    if (n.type == "CALL_ONCE") return initialize(n.body("init_subgraph_index"));
    if (n.type == "VAR_HANDLE") return;
    const auto known = resources_.find(variable_of(n));
    if (known == resources_.end())
      decline("its variable \"{}\" is given no first value by CALL_ONCE", variable_of(n).second);
    State& state = states_[known->second];
    if (n.type == "READ_VARIABLE") return graph_.set_input(n, 0, state.current);
    require(agree(n.input(1).type().with_dtype(n.input(1).dtype()), state.start.type().with_dtype(state.start.dtype())),
            "it changes its variable from {} to {}", state.start.type(), n.input(1).type());
    state.current = n.input(1);
  }

  // Adds an input and an output for each state that changes, and returns their initial values. The new outputs still
  // hold the raw state; the function that expose_state returns converts them.
  Tensors add_ports() {
    Tensors starts;
    std::vector<Port> inputs = graph_.inputs();
    Builder b;
    Values initial;
    for (const State& state : states_) {
      initial.push_back(b.constant(state.start));
      if (state.current == state.first) continue;
      const std::string name = unused_name(state.name, inputs);
      const Value input = graph_.add_value({DType::float32, to_shape(state.start.shape())}, name + "_in");
      inputs.push_back({name + "_in", input});
      graph_.add_output(state.current, name + "_out");
      initial.back() = b.convert(offset(b, input, state.start, BinaryFn::add), state.start.type().encoding());
      starts.push_back(state.start);
    }
    graph_.set_inputs(std::move(inputs));
    b.prepend_to(graph_);
    for (size_t i = 0; i < states_.size(); ++i) graph_.replace_uses(states_[i].first, initial[i]);
    return starts;
  }

 private:
  std::string unused_name(std::string name, const std::vector<Port>& inputs) const {
    const auto has = [](const std::vector<Port>& ports, const std::string& wanted) {
      return std::any_of(ports.begin(), ports.end(), [&](const Port& port) { return port.name == wanted; });
    };
    while (has(inputs, name + "_in") || has(graph_.outputs(), name + "_out")) name += "_";
    return name;
  }

  size_t add_state(const std::string& name, const Tensor& start) {
    require(is_computable(start.dtype()), "state of the type {} is not supported", start.dtype());
    const Value first = graph_.add_value(start.type());
    states_.push_back({name.empty() ? "state" : name, start, first, first});
    return states_.size() - 1;
  }

  void initialize(const Graph& setup) {
    Graph values = setup.clone();
    std::vector<VariableName> names;
    values.set_outputs({});
    for (Node* n : values.nodes()) {
      if (n->type != "ASSIGN_VARIABLE") continue;
      names.push_back(variable_of(*n));
      values.add_output(n->input(1), names.back().second);
      n->has_effects = false;
    }
    values.prune();
    Builder b;
    const Values starts = import_body(b, values, {}, find_converter);
    for (size_t i = 0; i < names.size(); ++i) {
      const std::optional<Tensor> start = starts[i].is_constant() ? starts[i].constant() : known_values(starts[i]);
      if (!start) decline("the first value of the variable \"{}\" is not a constant", names[i].second);
      resources_[names[i]] = add_state(names[i].second, *start);
    }
  }

  void visit_recurrent(Node& n) {
    const Ints updated = updated_inputs(n);
    if (updated.empty()) return;
    for (const int64_t index : updated) {
      const Value variable = n.input(index);
      require(extra::is_variable(variable), "its input {} is not a variable tensor", index);
      require(variable.only_user() == &n, "its state \"{}\" is also used elsewhere", variable.name());
      State& state = states_[add_state(variable.name(), variable.constant())];
      graph_.set_input(n, index, state.first);
      state.current = n.outputs.emplace_back(graph_.add_value(variable.type()));
      state.current.data().producer = &n;
    }
    n.has_effects = false;
  }

  Graph& graph_;
  std::vector<State> states_;
  std::map<VariableName, size_t> resources_;
};

}  // namespace

std::function<void()> expose_state(Model& model, const ImportOptions& options, Problems& problems) {
  std::vector<Node*> nodes = model.graph.nodes();
  std::erase_if(nodes, [](const Node* n) { return !keeps_state(*n); });
  const auto may_stay = [&](const Node* n) {
    return options.same_format && (!options.may_stay || options.may_stay(*n));
  };
  if (std::all_of(nodes.begin(), nodes.end(), may_stay)) return [] {};

  Exposer exposer(model.graph);
  for (Node* n : nodes) {
    const Outcome outcome = attempt([&] {
      require(model.entry_points.empty() || !is_variable_op(*n),
              "its variable may be shared with the file's other signatures");
      exposer.visit(*n);
      return Values{};
    });
    if (!outcome) problems.push_back(Problem::at(*n, outcome.reason));
  }
  if (!problems.empty()) return [] {};
  for (Node* n : nodes) {
    if (n->type == "CALL_ONCE") n->bodies.clear();  // or their side effects would keep the node alive
  }
  const Tensors starts = exposer.add_ports();
  if (!starts.empty()) {
    model.notes.push_back(fmt::format(
        "The model keeps state between calls. It is now the last {0} of the inputs and the last {0} of the outputs: "
        "pass zeros at first, and then what the previous call returned.",
        starts.size()));
  }

  return [&graph = model.graph, starts] {
    Builder b;
    std::vector<Port> ports = graph.outputs();
    for (size_t i = 0; i < starts.size(); ++i) {
      Value& x = ports[ports.size() - starts.size() + i].value;
      x = b.reshape(reinterpreted(b, x, starts[i].quantization()), to_shape(starts[i].shape()));
      x = offset(b, b.convert(x, {DType::float32}), starts[i], BinaryFn::sub);
    }
    b.append_to(graph);
    graph.set_outputs(std::move(ports));
  };
}

}  // namespace opfit::tflite::importing
