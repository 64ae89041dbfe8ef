#pragma once

#include <list>
#include <unordered_set>

#include "graph/attributes.h"
#include "graph/dialect.h"
#include "graph/op.h"

namespace opfit {

class Graph;
struct Node;

struct ValueData {
  Type type;
  std::string name;  // may be empty or repeated: writers make names unique
  Tensor constant;
  Node* producer = nullptr;  // null for a constant or an input
  std::vector<Node*> users;  // one entry for each use
  int output_uses = 0;
  Attributes extras;  // what only the value's own format cares about
};

// A handle to a tensor in a graph, valid until that graph is pruned. A null one is an omitted input of a file's node.
class Value {
 public:
  Value() = default;
  explicit Value(ValueData* data) : data_(data) {}

  explicit operator bool() const { return data_ != nullptr; }
  bool operator==(const Value&) const = default;
  ValueData& data() const;  // refuses if null, as do all below

  const Type& type() const { return data().type; }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  Dim dim(int axis) const { return type().dim(axis); }
  const Quantization& quantization() const { return type().quantization; }
  Encoding encoding() const { return type().encoding(); }
  bool is_quantized() const { return type().is_quantized(); }
  bool is_float() const { return opfit::is_float(dtype()); }
  bool is_half() const { return opfit::is_half(dtype()); }
  const std::string& name() const { return data().name; }

  bool is_constant() const { return static_cast<bool>(data().constant); }
  const Tensor& constant() const;  // refuses a value that is computed at run time

  Node* producer() const { return data().producer; }
  template <CoreOp T>
  const T* made_by() const;

  // Uses are counted once a node is part of a graph, so values inside a patch have none.
  const std::vector<Node*>& users() const { return data().users; }
  bool is_output() const { return data().output_uses > 0; }
  bool is_used() const { return is_output() || !users().empty(); }
  Node* only_user() const;  // null if it has several users, or none, or is an output

  size_t hash() const { return reinterpret_cast<size_t>(data_); }

 private:
  ValueData* data_ = nullptr;
};

using Values = std::vector<Value>;

struct ValueHash {
  size_t operator()(Value value) const { return value.hash(); }
};

template <class T>
using ValueMap = std::unordered_map<Value, T, ValueHash>;
using ValueSet = std::unordered_set<Value, ValueHash>;

// A layer of the file that the user gave.
struct Source {
  int index = -1;  // its place among the nodes of the file's main graph; inside a body, that of the node around it
  std::string op;
  std::string name;       // its own name or, lacking one, that of its first output
  std::string signature;  // "int8[1,3,8,8] -> int8[1,3,4,8]"; may be empty until the layer is imported
};

using Sources = std::vector<std::shared_ptr<Source>>;

// A subgraph. It is closed: whatever it needs from outside, it takes as an input, and it shares no symbols.
struct Body {
  std::string name;  // the file's name for this role, such as "then_branch"
  std::shared_ptr<Graph> graph;
};

struct Node {
  Node();
  Node(const Node& other);
  Node(Node&& other) noexcept;
  Node& operator=(const Node&) = delete;
  Node& operator=(Node&&) = delete;
  ~Node();

  // What every pass reads comes first, so that it shares cache lines.
  Op op;          // core nodes only
  Values inputs;  // in a graph, change these through Graph::set_input
  Values outputs;
  std::vector<Body> bodies;
  bool erased = false;
  bool has_effects = false;  // kept, in its order, even if nothing uses its outputs
  Dialect dialect = Dialect::core;
  std::list<Node>::iterator position;

  std::string name;
  Sources sources;  // the main one first

  // A file's nodes only, as the file spells them.
  std::string type;    // "Conv", "CONV_2D", "TFLite_Detection_PostProcess"
  std::string domain;  // ONNX's domain; "custom" for a TFLite custom op
  int version = 0;     // ONNX: the domain's opset. TFLite: the op's version. IR: N of opsetN
  Attributes attributes;

  bool is_core() const { return dialect == Dialect::core; }
  template <CoreOp T>
  const T* as() const {
    return op.as<T>();
  }
  std::string_view op_name() const { return is_core() ? op.traits().name : type; }
  Value input(size_t index) const;  // refuses a missing one
  Value optional_input(size_t index) const { return index < inputs.size() ? inputs[index] : Value(); }
  Value output(size_t index = 0) const;
  Types input_types() const;
  Types output_types() const;
  Encoding result_encoding() const;  // of its first quantized output, if any
  Graph& body(std::string_view role) const;
};

template <CoreOp T>
const T* Value::made_by() const {
  return producer() ? producer()->as<T>() : nullptr;
}

Types types_of(const Values& values);
std::string signature_of(const Node& node);  // run-time inputs and outputs, as in Source
std::string to_string(const Node& node);

}  // namespace opfit
