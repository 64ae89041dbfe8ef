#pragma once

#include <map>

#include "graph/attributes.h"

// ONNX's messages, parsed one level deep. Each string_view is a part of the mapped file.
namespace opfit::onnx {

using Views = std::vector<std::string_view>;
using OpsetsByDomain = std::map<std::string, int>;  // by domain; the default one is ""

struct AttributeMessage {
  explicit AttributeMessage(std::string_view message);

  std::string_view whole;
  std::string name;
  std::string reference;  // inside a function: the name of the caller's attribute that it refers to
  int64_t type = 0;
  int64_t integer = 0;
  float number = 0;
  std::string_view payload;  // a text, a tensor or a graph
  Ints integers;
  Floats numbers;
  Strings texts;
};

struct NodeMessage {
  explicit NodeMessage(std::string_view message);

  std::string name, type, domain, overload, doc;
  Views inputs, outputs, attributes, metadata;
};

struct GraphMessage {
  explicit GraphMessage(std::string_view message);

  std::string name, doc;
  Views nodes, initializers, sparse_initializers, inputs, outputs, value_infos;
};

struct FunctionMessage {
  explicit FunctionMessage(std::string_view message);

  std::string name, domain, overload;
  Views inputs, outputs, nodes, defaults;
  OpsetsByDomain opsets;
};

struct ValueInfoMessage {
  // `new_symbol` is called for each size that is not a number.
  ValueInfoMessage(std::string_view message, Dim (*new_symbol)(std::string label));

  std::string_view name;
  std::string doc;
  Type type = Type::unknown();
  Attributes extras;
};

struct ModelMessage {
  explicit ModelMessage(std::string_view message);

  std::optional<std::string_view> graph;
  OpsetsByDomain opsets;
  Views functions;
  Attributes extras;
};

}  // namespace opfit::onnx
