#include "formats/common/import.h"

#include <map>

#include "formats/torch/import/call.h"
#include "formats/torch/nodes.h"
#include "formats/torch/torch.h"
#include "support/words.h"

namespace opfit::torch {
namespace {

const OpConverter* find_converter(const Node& n);

// The arguments are the condition, the two branches and their operands.
Outcome import_cond(Builder& b, Call& c) {
  c.ignore({"3"});
  const auto branch = [&](const char* role) {
    return [&c, role](Builder& body, const Values& inputs) {
      return import_body(body, c.node.body(role), inputs, find_converter);
    };
  };
  return b.branch(b.reshape(c.operand("0", DType::boolean), {}), c.tensors("3"), branch("1"), branch("2"));
}

using Table = std::map<std::string, decltype(Converter::import_ops), std::less<>>;

const Table& table() {
  static const Table all = [] {
    Table found{{"higher_order.cond", import_cond}};
    for (const Converters& family :
         {activation_ops(), arithmetic_ops(), convolution_ops(), creation_ops(), indexing_ops(), linear_ops(),
          movement_ops(), mutation_ops(), normalization_ops(), pooling_ops(), recurrent_ops(), reduction_ops(),
          resize_ops(), size_ops(), view_ops()}) {
      for (const Converter& converter : family) {
        for (const std::string& op : split_list(converter.ops, ' ')) found.emplace(op, converter.import_ops);
      }
    }
    return found;
  }();
  return all;
}

Outcome import_node(Builder& b, const Node& n) {
  for (const Values* values : {&n.inputs, &n.outputs}) {
    for (const Value x : *values) {
      if (x && !is_computable(x.dtype())) return refuse("it computes in {}, which is not supported", x.dtype());
    }
  }
  Call call(b, n);
  Outcome outcome = import_op(b, call, parse_target(n.type).op);
  if (!outcome) return outcome;
  if (const Strings unread = call.unread(); !unread.empty()) {
    return refuse("its argument \"{}\" is not supported", join(unread, "\" and \""));
  }
  outcome.values.resize(n.outputs.size());
  for (size_t i = 0; i < n.outputs.size(); ++i) {
    Value& result = outcome.values[i];
    if (!result) continue;
    const Type& declared = n.outputs[i].type();
    if (result.rank() != declared.rank()) return refuse("it gives {}, but the file says {}", result.type(), declared);
    result = b.cast(result, declared.dtype);
  }
  return outcome;
}

const OpConverter* find_converter(const Node& n) {
  static constexpr OpConverter kAny{{}, import_node};
  return is_imported(parse_target(n.type).op) ? &kAny : nullptr;
}

}  // namespace

bool is_imported(std::string_view op) { return table().contains(op); }

Outcome import_op(Builder& b, Call& c, const std::string& op) { return table().at(op)(b, c); }

Problems import_ops(Model& model, const ImportOptions& options) {
  expose_state(model.graph);
  return import_graph(model.graph, find_converter, options);
}

Strings imported_ops() {
  Strings names;
  for (const auto& entry : table()) names.push_back(entry.first);
  return names;
}

}  // namespace opfit::torch
