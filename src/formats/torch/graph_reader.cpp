#include "formats/torch/graph_reader.h"

#include <algorithm>

#include "formats/common/modules.h"
#include "formats/torch/nodes.h"
#include "formats/torch/tensor_meta.h"
#include "formats/torch/torch.h"
#include "support/limits.h"
#include "support/words.h"

namespace opfit::torch {
namespace {

// The schema's unions are objects with one key, such as {"as_int": 3}.
std::pair<std::string, const Json&> choice_in(const Json& argument) {
  require(argument.is_object() && argument.size() == 1, "an argument is not an object with one key");
  return {argument.begin().key(), argument.begin().value()};
}

bool is_symbolic(std::string_view kind) { return kind.starts_with("as_sym_"); }

// An argument that holds tensors or symbolic numbers, as a list of single arguments. Empty for a literal.
std::vector<Json> operands_in(const Json& argument) {
  const auto [kind, held] = choice_in(argument);
  if (kind == "as_optional_tensor") return {held};
  if (kind == "as_tensor" || (is_symbolic(kind) && !held.is_array())) return {argument};
  std::vector<Json> items;
  if (kind != "as_tensors" && kind != "as_optional_tensors" && !is_symbolic(kind)) return items;
  for (const Json& item : list_at(argument, kind.c_str())) {
    items.push_back(kind == "as_optional_tensors" ? item : Json{{kind.substr(0, kind.size() - 1), item}});
  }
  return items;
}

std::optional<Attribute> attribute_of(const std::string& name, const Json& argument) {
  const auto [kind, held] = choice_in(argument);
  if (kind == "as_none" || kind == "as_device") return std::nullopt;
  if (kind == "as_bool") return Attribute(name, held.get<bool>());
  if (kind == "as_float") return Attribute(name, number_of(held));
  if (kind == "as_string") return Attribute(name, held.get<std::string>());
  if (kind == "as_scalar_type") return Attribute(name, to_string(dtype_of_code(integer_of(held))));
  if (held.is_number_integer()) return Attribute(name, integer_of(held));
  if (kind == "as_floats") {
    std::vector<double> numbers;
    for (const Json& item : held) numbers.push_back(number_of(item));
    return Attribute(name, Tensor::of<double>({std::ssize(numbers)}, numbers));
  }
  if (kind == "as_ints" || (held.is_array() && held.empty())) {
    Ints numbers;
    for (const Json& item : held) numbers.push_back(integer_of(item));
    return Attribute(name, numbers);
  }
  return Attribute(name, json_text(argument));  // no op converter takes these
}

std::string type_of_node(const Json& stated) {
  constexpr std::string_view kPrefix = "torch.ops.";
  constexpr std::string_view kSuffix = ".default";
  std::string type = stated.at("target").get<std::string>();
  if (type.starts_with(kPrefix)) type.erase(0, kPrefix.size());
  if (type.ends_with(kSuffix)) type.resize(type.size() - kSuffix.size());
  return type;
}

// The stack lists "key,path,class" for each module, from the whole model inwards, with semicolons between.
std::string module_of(const Json& stated) {
  const Json stack = part_at(stated, "/metadata/nn_module_stack");
  if (!stack.is_string()) return {};
  const Strings modules = split_list(stack.get<std::string>(), ';');
  const Strings fields = modules.empty() ? Strings() : split_list(modules.back());
  return fields.size() < 3 || fields[1].starts_with("_empty_nn_module_stack") ? "" : fields[1];
}

// "s40" from "Symbol('s40', positive=True, integer=True)". Empty for a size that is computed from others.
std::string symbol_name(const std::string& expression) {
  constexpr std::string_view kStart = "Symbol('";
  if (!expression.starts_with(kStart)) return {};
  return expression.substr(kStart.size(), expression.find('\'', kStart.size()) - kStart.size());
}

bool only_asserts(std::string_view op) {
  return op.starts_with("_assert") || op.starts_with("sym_constrain_range") || op == "_print";
}

Aliases::Id id_of(const GraphReader::Scope& scope, const std::string& name) {
  const auto found = scope.tensors.find(name);
  require(found != scope.tensors.end(), "\"{}\" is used before it is defined", name);
  return found->second;
}

std::shared_ptr<Graph> read_body(const Json& stated) {
  auto body = std::make_shared<Graph>();
  GraphReader reader(*body);
  GraphReader::Scope scope{stated};
  for (const Json& input : list_at(stated, "inputs")) reader.add_input(scope, input);
  reader.read_nodes(scope);
  for (const Json& output : list_at(stated, "outputs")) {
    if (const Value value = reader.value_of(scope, output)) body->add_output(value, name_in(output));
  }
  reader.finish();
  return body;
}

}  // namespace

std::string name_in(const Json& argument) {
  const auto [kind, held] = choice_in(argument);
  if (kind == "as_tensor") return held.at("name").get<std::string>();
  return is_symbolic(kind) && held.contains("as_name") ? held.at("as_name").get<std::string>() : "";
}

Aliases::Id GraphReader::define(Scope& scope, const std::string& name, Value value) {
  return scope.tensors[name] = aliases_.add(value);
}

// PyTorch insists that sizes with the same text are equal, so they share a symbol.
Value GraphReader::add_input(Scope& scope, const Json& argument) {
  const std::string name = name_in(argument);
  require(!name.empty() && !scope.tensors.contains(name), "an input has no name of its own");
  const auto size_of = [&](const std::string& text) {
    if (!sizes_.contains(text)) sizes_[text] = Dim::input_symbol(symbol_name(text));
    return sizes_[text];
  };
  const Type type = argument.contains("as_tensor") ? type_of(scope.graph.at("tensor_values").at(name), size_of)
                                                   : declared_type(scope, argument);
  const Value input = graph_.add_input(type, name);
  define(scope, name, input);
  return input;
}

Type GraphReader::declared_type(const Scope& scope, const Json& argument) {
  const std::string kind = choice_in(argument).first;
  if (kind == "as_sym_int") return {DType::int64};
  if (kind == "as_sym_float") return {DType::float64};
  if (kind == "as_sym_bool") return {DType::boolean};
  if (kind != "as_tensor") return Type::unknown();
  return type_of(scope.graph.at("tensor_values").at(name_in(argument)), [&](const std::string& text) {
    const auto known = sizes_.find(text);
    return known == sizes_.end() ? Dim::symbol() : known->second;
  });
}

Value GraphReader::value_of(const Scope& scope, const Json& argument) {
  if (const std::string name = name_in(argument); !name.empty()) return aliases_.read(id_of(scope, name));
  const auto [kind, held] = choice_in(argument);
  if (is_symbolic(kind)) return value_of(scope, held);
  if (kind == "as_int") return graph_.add_constant(Tensor::of_ints({integer_of(held)}).reshaped({}));
  if (kind == "as_float") return graph_.add_constant(Tensor::scalar(DType::float64, number_of(held)));
  if (kind == "as_bool") return graph_.add_constant(Tensor::scalar(DType::boolean, held.get<bool>() ? 1 : 0));
  require(kind == "as_none", "it has a value of the kind \"{}\" where a tensor belongs", kind);
  return {};
}

GraphReader::Operands GraphReader::read_arguments(Scope& scope, const Json& stated, Node& node) {
  Operands operands;
  Strings names;
  Strings complex_names;
  size_t position = 0;
  for (const Json& input : list_at(stated, "inputs")) {
    std::string name = input.at("name").get<std::string>();
    if (name.empty()) name = std::to_string(position);  // higher-order ops have no names for their arguments
    ++position;
    const Json& argument = input.at("arg");
    if (argument.contains("as_graph")) {
      node.bodies.push_back({name, read_body(argument.at("as_graph").at("graph"))});
      continue;
    }
    const std::vector<Json> items = operands_in(argument);
    for (const Json& item : items) {
      names.push_back(name);
      node.inputs.push_back(value_of(scope, item));
      operands.push_back(item.contains("as_tensor") ? std::optional(id_of(scope, name_in(item))) : std::nullopt);
      if (!operands.back()) continue;
      const Json& meta = scope.graph.at("tensor_values").at(name_in(item));
      if (operands.size() == 1) is_contiguous_[*operands[0]] = is_contiguous(meta);
      if (node.type == "aten.as_strided" && operands.size() == 1) {
        const bool starts_memory = meta.at("storage_offset") == Json{{"as_int", 0}};
        node.attributes.set({kOwnsPlainMemory, starts_memory && is_contiguous(meta)});
      }
      const DType dtype = dtype_of_code(integer_of(meta.at("dtype")));
      if (real_dtype_of(dtype) != dtype) complex_names.push_back(name);
    }
    if (!items.empty()) continue;
    if (std::optional<Attribute> attribute = attribute_of(name, argument)) node.attributes.set(*std::move(attribute));
  }
  node.attributes.set({kOperands, names});
  if (!complex_names.empty()) node.attributes.set({kComplexOperands, complex_names});
  return operands;
}

// torch.no_grad(), and torch.autocast where it is off, wrap a graph without changing what it computes.
bool GraphReader::inline_wrapped_graph(Scope& scope, const Json& stated) {
  const std::string type = type_of_node(stated);
  const Json& arguments = list_at(stated, "inputs");
  const bool is_autocast = type == "higher_order.wrap_with_autocast";
  if (is_autocast ? arguments.at(2).at("arg") != Json{{"as_bool", false}}
                  : type != "higher_order.wrap_with_set_grad_enabled") {
    return false;
  }
  size_t position = is_autocast ? 4 : 1;
  Scope inner{arguments.at(position).at("arg").at("as_graph").at("graph")};
  const auto pass = [&](const Scope& from, const Json& given, Scope& to, const Json& taken) {
    if (name_in(taken).empty()) return;
    const std::string name = name_in(given);
    require(!name.empty() || value_of(from, given), "None is passed where a tensor belongs");
    to.tensors[name_in(taken)] = name.empty() ? aliases_.add(value_of(from, given)) : id_of(from, name);
  };
  for (const Json& input : list_at(inner.graph, "inputs"))
    pass(scope, arguments.at(++position).at("arg"), inner, input);
  read_nodes(inner);
  position = 0;
  for (const Json& output : list_at(stated, "outputs")) {
    const std::vector<Json> items = operands_in(output);
    for (const Json& item : items) pass(inner, list_at(inner.graph, "outputs").at(position++), scope, item);
    if (items.empty()) ++position;
  }
  return true;
}

void GraphReader::read_nodes(Scope& scope) {
  for (const Json& stated : list_at(scope.graph, "nodes")) {
    require(static_cast<int64_t>(graph_.size()) < limits::kNodes, "it has more than {} nodes", limits::kNodes);
    if (!inline_wrapped_graph(scope, stated)) read_node(scope, stated);
  }
}

void GraphReader::read_node(Scope& scope, const Json& stated) {
  Node node;
  node.dialect = kDialect;
  node.type = type_of_node(stated);
  const Operands operands = read_arguments(scope, stated, node);
  for (const Json& output : list_at(stated, "outputs")) {
    for (const Json& item : operands_in(output)) {
      node.outputs.push_back(graph_.add_value(declared_type(scope, item), name_in(item)));
    }
  }
  const Json name = part_at(stated, "/name");
  node.name = name.is_string() ? name.get<std::string>() : node.outputs.empty() ? "" : node.output().name();
  if (const std::string module = module_of(stated); !module.empty()) {
    module_layers_.push_back(node.name);
    module_paths_.push_back(module);
  }

  // An op that opfit does not know may write to its operands. Unless its name says otherwise, it must not be pruned.
  const Target target = parse_target(node.type);
  const bool is_pure = node.type.starts_with("aten.") && !node.outputs.empty() && !target.is_in_place &&
                       !node.type.ends_with("out") && std::ranges::count(node.attributes.texts(kOperands), "out") == 0;
  const bool is_arithmetic =
      !node.outputs.empty() && std::ranges::none_of(operands, [](const auto& operand) { return operand.has_value(); });
  node.has_effects = !only_asserts(target.op) && !is_pure && !is_arithmetic && !is_imported(target.op);
  bind_outputs(scope, graph_.append(std::move(node)), operands);
}

void GraphReader::bind_outputs(Scope& scope, const Node& node, const Operands& operands) {
  const Target target = parse_target(node.type);
  const Strings names = node.attributes.texts(kOperands);
  const auto out = static_cast<size_t>(std::ranges::find(names, "out") - names.begin());
  const size_t written = out < names.size() ? out : 0;
  const bool writes = out < names.size() || (target.is_in_place && !keeps_elements(node));
  if (writes && node.outputs.size() == 1 && written < operands.size() && operands[written]) {
    aliases_.write(*operands[written], node);
    scope.tensors[node.output().name()] = *operands[written];
    return;
  }

  const bool has_tensor = !operands.empty() && operands[0];
  const Sharing sharing = has_tensor ? sharing_of(node, is_contiguous_[*operands[0]]) : Sharing::never;
  const bool goes_pairwise = target.op == "meshgrid" || target.op == "broadcast_tensors";
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const size_t input = goes_pairwise ? i : 0;
    const bool is_view = sharing != Sharing::never && input < operands.size() && operands[input];
    scope.tensors[node.outputs[i].name()] =
        is_view ? aliases_.add_view(node, i, input, *operands[input], sharing) : aliases_.add(node.outputs[i]);
  }
}

void GraphReader::finish() {
  aliases_.erase_unused_nodes();
  int index = 0;
  for (Node* node : graph_.nodes()) node->sources = {std::make_shared<Source>(Source{index++, node->type, node->name})};
  graph_.extras.set({kModuleLayers, module_layers_});
  graph_.extras.set({kModulePaths, module_paths_});
}

}  // namespace opfit::torch
