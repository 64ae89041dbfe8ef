#pragma once

#include "graph/node.h"
#include "support/words.h"

// The syntax of an .xml file's types, shapes and attributes, shared by the reader and the writer.
namespace opfit::openvino {

// A layer's contents other than <data> are kept as node attributes with this prefix, which no XML name can have.
constexpr char kHidden = '@';
constexpr const char* kRuntimeInfo = "@rt_info";  // the element's text; also in the extras of models and values
constexpr const char* kBytes = "@bytes";          // of a Const whose elements no DType describes
// Keys in extras.
constexpr const char* kFurtherNames = "names";   // of a port or value
constexpr const char* kDeclaredShape = "shape";  // of an input, with its bounds
constexpr const char* kElement = "element";      // of an opaque value, as its port's precision
constexpr const char* kVersion = "ir_version";   // of a model

DType dtype_of_element(std::string_view element_type);  // "f32" or "FP32"; opaque for one that no DType describes
std::string element_type_of(DType dtype);
std::string precision_of(DType dtype);

bool same_letters(std::string_view a, std::string_view b);  // OpenVINO ignores case in types and enum values

Strings parse_names(std::string_view text);
std::string names_text(const Strings& names);

// An integer, a number, a list of either, or else text.
Attribute parse_attribute(std::string name, std::string_view text);
std::string attribute_text(const Attribute& attribute);

// One entry of a port map: how a value crosses between a layer and its body.
struct Link {
  enum class Role : uint8_t { input, output, current_iteration, execution_condition };
  Role role = Role::input;
  int64_t outer = -1;     // an index into the node's inputs or outputs; -1 for the last two roles
  int64_t inner = 0;      // an index into the body's
  bool has_axis = false;  // an input is sliced along it, and an output joined
  int64_t axis = 0;
  int64_t start = 0;
  int64_t end = -1;
  int64_t stride = 1;
  int64_t part_size = 1;

  bool enters() const { return role == Role::input || role == Role::current_iteration; }
};

// A body's output that is one of its inputs in the next iteration.
struct BackEdge {
  int64_t output;
  int64_t input;
};

struct PortMap {
  std::vector<Link> links;
  std::vector<BackEdge> back_edges;

  static PortMap of(const Node& node, std::string_view body);
  void attach_to(Node& node, std::string_view body) const;
};

std::string port_map_tag(std::string_view body);  // "then_port_map" for "then_body"

}  // namespace opfit::openvino
