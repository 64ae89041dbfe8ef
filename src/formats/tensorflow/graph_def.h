#pragma once

#include <map>

#include "graph/attributes.h"
#include "support/platform/file.h"

// A GraphDef as the file has it: nodes that refer to each other by name, in any order.
namespace opfit::tensorflow {

// One output of a node.
struct Endpoint {
  std::string node;
  int64_t index = 0;

  static Endpoint parse(std::string_view text);  // "node" or "node:1"
  std::string name() const;                      // the same, without ":0"
  auto operator<=>(const Endpoint&) const = default;
};

struct Function;

struct NodeDef {
  std::string name;
  std::string op;
  std::vector<Endpoint> inputs;
  Strings after;  // control inputs: the nodes that must run first
  Attributes attributes;
  std::string_view tensor;                              // a Const's TensorProto
  std::vector<std::shared_ptr<const Function>> bodies;  // of an If or While that was made from Switch and Merge
};

// A function of the library, or the part of a graph between some of its tensors.
struct Function {
  std::vector<Endpoint> arguments;
  std::vector<NodeDef> nodes;
  std::vector<Endpoint> results;
  Strings effects;  // nodes that run even if no result depends on them
};

// Finds a function's nodes by name. The function must outlive it.
class NodeIndex {
 public:
  explicit NodeIndex(const Function& function);
  size_t position(const std::string& name) const;  // these two refuse an unknown name
  const NodeDef& at(const std::string& name) const { return function_.nodes[position(name)]; }
  bool has(const std::string& name) const { return positions_.contains(name); }

 private:
  const Function& function_;
  std::unordered_map<std::string_view, size_t> positions_;
};

// A graph's functions. Each is parsed when it is first asked for, since most serve only for training.
class Library {
 public:
  void add(std::string_view message);  // a FunctionDefLibrary
  bool has(const std::string& name) const { return messages_.contains(name); }
  const Function& at(const std::string& name);     // refuses an unknown name
  const Function* called_by(const NodeDef& node);  // null unless the node is a call

 private:
  std::map<std::string, std::string_view> messages_;
  std::map<std::string, Function> parsed_;
};

struct GraphDef {
  Function main;  // only its nodes are set
  Library library;
  int64_t producer = 0;  // the version of the format that its writer had
};

GraphDef parse_graph_def(std::string_view message);

std::string_view field_of(std::string_view message, uint32_t field);  // a string or a message; empty if absent

// A file's message in binary form.
struct BinaryMessage {
  BinaryMessage(const MappedFile& file, bool is_text, std::string (*from_text)(std::string_view));

  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// Runs a reader, and turns what it refuses into BadInput that names the file.
void report_damage(const MappedFile& file, std::string_view kind, const std::function<void()>& read);

}  // namespace opfit::tensorflow
