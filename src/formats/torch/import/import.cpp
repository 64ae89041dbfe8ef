#include "formats/common/import.h"

#include <algorithm>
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
         {activation_ops(), arithmetic_ops(), complex_ops(), convolution_ops(), creation_ops(), detection_ops(),
          quantization_ops(), indexing_ops(), linear_ops(), movement_ops(), mutation_ops(), normalization_ops(),
          pooling_ops(), recurrent_ops(), reduction_ops(), resize_ops(), size_ops(), view_ops()}) {
      for (const Converter& converter : family) {
        for (const std::string& op : split_list(converter.ops, ' ')) found.emplace(op, converter.import_ops);
      }
    }
    return found;
  }();
  return all;
}

bool is_complex(Value x) { return real_dtype_of(x.dtype()) != x.dtype(); }

// Complex weights become pairs of real numbers, as all other complex tensors already have.
Node with_real_operands(Builder& b, Node n) {
  for (Value& x : n.inputs) {
    if (x && is_complex(x) && x.is_constant()) {
      Ints shape = x.constant().shape();
      shape.push_back(2);
      const auto weights = std::make_shared<Tensor>(x.constant());
      x = b.constant(Tensor::view(real_dtype_of(x.dtype()), shape, weights->bytes(), weights));
    }
    require(!x || is_computable(x.dtype()), "it reads {}, which is not supported", x ? x.dtype() : DType::unknown);
  }
  return n;
}

Outcome import_node(Builder& b, const Node& as_read) {
  const Node n = with_real_operands(b, as_read);
  for (const Value y : n.outputs) {
    if (!is_computable(real_dtype_of(y.dtype()))) return refuse("it gives {}, which is not supported", y.dtype());
    if (is_complex(y) && y.is_output()) return refuse("the model's output is complex; return torch.view_as_real of it");
  }
  Call call(b, n);
  const bool has_complex = n.attributes.has(kComplexOperands) || std::ranges::any_of(n.outputs, is_complex);
  Outcome outcome = (has_complex ? import_complex_op : import_op)(b, call, parse_target(n.type).op);
  if (!outcome) return outcome;
  if (const Strings unread = call.unread(); !unread.empty()) {
    return refuse("its argument \"{}\" is not supported", join(unread, "\" and \""));
  }
  outcome.values.resize(n.outputs.size());
  for (size_t i = 0; i < n.outputs.size(); ++i) {
    Value& result = outcome.values[i];
    if (!result) continue;
    const Type& declared = n.outputs[i].type();
    if (result.rank() != declared.rank() + (is_complex(n.outputs[i]) ? 1 : 0)) {
      return refuse("it gives {}, but the file says {}", result.type(), declared);
    }
    result = b.cast(result, real_dtype_of(declared.dtype));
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
