#pragma once

#include <map>

#include "graph/node.h"

// What a format's ops are called and what their attributes, operands and axes mean. Target profiles are checked
// against this, and read a file's nodes through it.
namespace opfit {

// A layout gives the role of each axis, for any rank: N is batch, C is depth (channels), and * stands for the spatial
// axes, of which the last two are height and width.
constexpr std::string_view kChannelsLast = "*C";
constexpr std::string_view kChannelsFirst = "NC*";

// One letter for each axis, such as "NCHW" for kChannelsFirst and rank 4. Further spatial axes count as batch.
std::string axis_roles(std::string_view layout, int rank);

enum class OpKind : uint8_t {
  other,
  constant,      // gives the tensor in its attribute "value"
  shape,         // reads only the shape of its input
  pad,           // pads its input
  transpose,     // reorders axes by its attribute "perm", or else by its second input
  broadcasting,  // aligns the last axes of its inputs
  window,        // slides a kernel over its input: a convolution or a pool
};

struct OpSpec {
  Strings attributes;                      // of all its versions
  std::map<std::string, Strings> choices;  // the words that an attribute can be, where the format fixes them
  Strings operands;                        // names for its inputs, in order; "input" and "filter" have a meaning
  OpKind kind = OpKind::other;
  std::string_view layout;         // of its tensors. Empty: as the schema's image_layout
  std::string_view filter_layout;  // N is the output channels and C the input channels. Empty: as `layout`
};

// What a node's attributes say of its window: one number for each spatial axis, or none for the default.
struct WindowAttributes {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads_before;  // only those that are written out
};

// A property of a node that profiles can limit, and that only one format has. `of` is empty where it does not apply.
struct FormatFact {
  enum class Form : uint8_t { single, list, flag };
  std::string_view name;
  Form form;
  std::vector<double> (*of)(const Node& node);
};

// Only `ops` is required.
struct OpSchema {
  std::map<std::string, OpSpec, std::less<>> ops;
  std::string_view image_layout = kChannelsLast;  // of tensors of rank 4 or more, where the op does not fix one
  std::vector<Strings> synonyms;                  // each entry lists the names of one op
  Strings domains;                                // whose ops are in `ops`; a node that names no domain has the first
  Strings custom_prefixes;                        // an op whose name starts so needs no declaration in a profile
  bool has_capital_names = false;  // so an unknown name in capitals is more likely a slip than a custom op
  std::vector<FormatFact> facts;

  int (*version)(const Node& node) = [](const Node& node) { return node.version; };  // that the file will give it
  Attributes (*packed_attributes)(const Node& node) = [](const Node&) { return Attributes(); };  // stored as a blob
  bool (*is_out_of_order)(const Node& node) = [](const Node&) { return false; };  // before a node that feeds it
  WindowAttributes (*window)(const Node& node) = [](const Node&) { return WindowAttributes(); };
  bool (*aligns_corners)(const Node& resize) = [](const Node&) { return false; };
  // The number of output channels of a node whose filter has this shape, of rank 1 or more; 0 if it is not known.
  double (*output_channels)(const Node& node, const std::vector<double>& filter) =
      [](const Node&, const std::vector<double>&) { return 0.0; };

  const OpSpec& op(std::string_view name) const;  // an empty one for a custom op
  // The input of this name, or null. Unless the op names them, "input" is the first, and "filter" is the second
  // input of an op that has a filter_layout.
  Value operand(const Node& node, std::string_view name) const;

  // For building a schema. In `listing`, each op is followed by a colon and then by its attributes.
  void add_ops(std::string_view listing);
  // These take lists with commas, of ops that have been added.
  void set_operands(std::string_view names, std::string_view operands);
  void set_kind(std::string_view names, OpKind kind);
  void set_layout(std::string_view names, std::string_view layout, std::string_view filter_layout = {});
};

// For a schema's functions, which must not refuse a damaged node: an attribute of another type counts as missing.
Ints integers_or_none(const Node& node, std::string_view attribute);
bool has_word(const Node& node, std::string_view attribute, std::string_view lowercase_word);

// As doubles, whose products cannot overflow. A dynamic first size counts as 1. Empty for a scalar or a null value, and
// where another size is dynamic.
std::vector<double> fixed_sizes(Value x);

}  // namespace opfit
