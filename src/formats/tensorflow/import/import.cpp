#include <algorithm>
#include <map>

#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/import/quantization.h"
#include "formats/tensorflow/import/structure.h"
#include "formats/tensorflow/tensorflow.h"
#include "ops/random.h"

namespace opfit::tensorflow {
namespace importing {
namespace {

const std::map<std::string_view, CheckedConverter>& entries() {
  static const std::map<std::string_view, CheckedConverter> all = [] {
    std::map<std::string_view, CheckedConverter> result;
    for (const auto family :
         {control_converters, list_converters, passing_converters, random_converters, ordinary_ops}) {
      for (const CheckedConverter& converter : family()) {
        result.emplace(converter.op, converter);
      }
    }
    return result;
  }();
  return all;
}

bool is_heeded(const CheckedConverter& converter, const std::string& attribute) {
  return attribute.starts_with('T') || attribute == "N" ||
         fmt::format(" {} ", converter.attributes).find(" " + attribute + " ") != std::string::npos;
}

Outcome import_checked(Builder& b, const Node& n) {
  if (n.attributes.has(kRefusal)) return Outcome::refusal(n.attributes.text(kRefusal));
  const CheckedConverter& converter = entries().at(n.type);
  for (const Attribute& attribute : n.attributes) {
    if (!is_heeded(converter, attribute.name)) return refuse("its attribute {} cannot be carried over", attribute.name);
  }
  if (const Value settled = settled_noise(b, n)) return settled;
  return converter.import_ops(b, n);
}

// Says better than "unknown op" why some ops can never be imported.
void explain(Problem& problem) {
  const std::string& op = problem.layer.op;
  if (op.find("PyFunc") != std::string::npos) {
    problem.reason = "it calls Python code, which is not in the file";
    problem.fix = "Cut it off with --start-at or --stop-at.";
  } else if (op.starts_with("Decode") || op.starts_with("Parse") || op.starts_with("IteratorGetNext")) {
    problem.fix = fmt::format("Start the model after it: --start-at {0} --shape {0}=SIZES.", problem.layer.name);
  }
}

Problems unranked_inputs(const Graph& graph) {
  Problems problems;
  for (const Port& port : graph.inputs()) {
    const Type& type = port.value.type();
    if (type.ranked || type.dtype == DType::opaque || port.value.users().empty()) continue;
    problems.push_back(Problem::at(
        *port.value.users()[0], fmt::format("the file does not say what shape the input \"{}\" has", port.name),
        fmt::format("Give it with --shape {0}=SIZES or, for a setting such as a training flag, --freeze {0}=VALUE.",
                    port.name)));
  }
  return problems;
}

// Empty unless some input is a single boolean or real number, as training flags and dropout rates are.
std::string advice_to_freeze(const Graph& graph, bool reals_too) {
  Strings flags;
  for (const Port& port : graph.inputs()) {
    const Type& type = port.value.type();
    if (!type.ranked || type.rank() != 0) continue;
    if (type.dtype == DType::boolean) flags.push_back(fmt::format("--freeze {}=0", port.name));
    if (reals_too && is_float(type.dtype)) flags.push_back(fmt::format("--freeze {}=VALUE", port.name));
  }
  return flags.empty() ? "" : fmt::format("If an input only switches training on, fix it: {}.", join(flags, " "));
}

void note_randomness(Model& model) {
  Strings layers;
  for_each_node(model.graph, [&](const Node& n) {
    if (n.as<Random>() != nullptr) layers.push_back(Problem::at(n, {}).layer.name);
  });
  if (!layers.empty()) {
    model.notes.push_back(
        fmt::format("The model draws random numbers on each call, first in \"{}\", so its answers vary. Seeds are left "
                    "out. If that layer is dropout, the model was saved in training mode.",
                    layers[0]));
  }
  if (std::string advice = advice_to_freeze(model.graph, !layers.empty()); !advice.empty()) {
    model.notes.push_back(std::move(advice));
  }
}

void drop_other_signatures(Model& model) {
  Strings names;
  for (const Body& entry : model.entry_points) names.push_back(entry.name);
  model.entry_points.clear();
  if (names.empty()) return;
  model.notes.push_back(fmt::format("Only the signature {} is converted. --signature chooses another: {}.",
                                    model.graph.name, join(names, ", ")));
}

}  // namespace

const OpConverter* find_converter(const Node& n) {
  static constexpr OpConverter kChecked{"", import_checked};
  return entries().contains(n.type) || n.attributes.has(kRefusal) ? &kChecked : nullptr;
}

}  // namespace importing

Problems import_ops(Model& model, const ImportOptions& options) {
  using namespace importing;
  drop_other_signatures(model);
  trim_control(model.graph);
  if (Problems problems = unranked_inputs(model.graph); !problems.empty()) return problems;

  const std::function<void()> finish_state = expose_state(model);
  Problems problems = import_graph(model.graph, find_converter, options);
  for (Problem& problem : problems) {
    explain(problem);
    if (problem.fix.empty()) problem.fix = advice_to_freeze(model.graph, false);
  }
  if (!problems.empty()) return problems;
  finish_state();
  choose_quantized_storage(model.graph);
  note_randomness(model);
  return {};
}

Strings imported_ops() {
  Strings names{"AssignAddVariableOp",
                "AssignSubVariableOp",
                "AssignVariableOp",
                "Enter",
                "Exit",
                "IdentityN",
                "LoopCond",
                "Merge",
                "NextIteration",
                "NoOp",
                "PartitionedCall",
                "Placeholder",
                "StatefulPartitionedCall",
                "Switch"};  // the reader's work
  for (const auto& [name, entry] : importing::entries()) names.emplace_back(name);
  return names;
}

}  // namespace opfit::tensorflow
