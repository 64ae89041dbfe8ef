#include "formats/openvino/syntax.h"

#include <algorithm>

#include "support/error.h"

namespace opfit::openvino {
namespace {

struct Element {
  DType dtype;
  std::string_view type;
  std::string_view precision;
};

constexpr Element kElements[] = {
    {DType::float32, "f32", "FP32"},     {DType::float16, "f16", "FP16"},
    {DType::bfloat16, "bf16", "BF16"},   {DType::float64, "f64", "FP64"},
    {DType::int4, "i4", "I4"},           {DType::int8, "i8", "I8"},
    {DType::int16, "i16", "I16"},        {DType::int32, "i32", "I32"},
    {DType::int64, "i64", "I64"},        {DType::uint4, "u4", "U4"},
    {DType::uint8, "u8", "U8"},          {DType::uint16, "u16", "U16"},
    {DType::uint32, "u32", "U32"},       {DType::uint64, "u64", "U64"},
    {DType::boolean, "boolean", "BOOL"}, {DType::unknown, "dynamic", "UNSPECIFIED"},
};

const Element& element_of(DType dtype) {
  for (const Element& element : kElements) {
    if (element.dtype == dtype) return element;
  }
  decline("OpenVINO IR has no element type {}", dtype);
}

// Options that are "true" or "false" in the file, and integers in a node.
constexpr std::string_view kFlags[] = {"across_channels",
                                       "allow_axis_skip",
                                       "ctc_merge_repeated",
                                       "merge_repeated",
                                       "log_probs",
                                       "with_replacement",
                                       "across_spatial",
                                       "align_corners",
                                       "antialias",
                                       "bilinear_interpolation_pad",
                                       "causal",
                                       "clip",
                                       "clip_after_nms",
                                       "clip_before_nms",
                                       "decrease_label_id",
                                       "detect_negative",
                                       "detect_positive",
                                       "do_softmax",
                                       "exclude-pad",
                                       "exclude_pad",
                                       "exclusive",
                                       "flip",
                                       "keep_dims",
                                       "linear_before_reset",
                                       "m_pythondiv",
                                       "min_max_aspect_ratios_order",
                                       "normalize_variance",
                                       "normalized",
                                       "reverse",
                                       "scale_all_sizes",
                                       "share_location",
                                       "sort_result_descending",
                                       "special_zero",
                                       "stable",
                                       "transpose_a",
                                       "transpose_b",
                                       "transpose_frames",
                                       "use_init_val",
                                       "variance_encoded_in_target",
                                       "with_right_bound"};
// Options that are text even where they look like numbers.
constexpr std::string_view kTexts[] = {"variable_id", "variable_shape", "equation"};

bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

template <class T, class Parser>
std::optional<std::vector<T>> parse_all(const Strings& parts, Parser parse) {
  std::vector<T> values;
  for (const std::string& part : parts) {
    const auto value = parse(part);
    if (!value) return std::nullopt;
    values.push_back(static_cast<T>(*value));
  }
  return values;
}

template <class T>
std::string list_text(const std::vector<T>& values) {
  Strings parts;
  for (const T& value : values) parts.push_back(fmt::format("{}", value));
  return join(parts, ",");
}

constexpr size_t kLinkFields = 9;

}  // namespace

DType dtype_of_element(std::string_view element_type) {
  if (element_type.empty() || element_type == "undefined") return DType::unknown;
  for (const Element& element : kElements) {
    if (same_letters(element.type, element_type) || same_letters(element.precision, element_type)) return element.dtype;
  }
  return DType::opaque;
}

std::string element_type_of(DType dtype) { return std::string(element_of(dtype).type); }

std::string precision_of(DType dtype) { return std::string(element_of(dtype).precision); }

bool same_letters(std::string_view a, std::string_view b) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

Strings parse_names(std::string_view text) {
  Strings names(1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) == "\\,") {
      names.back() += text[++i];
    } else if (text[i] == ',') {
      names.emplace_back();
    } else {
      names.back() += text[i];
    }
  }
  std::erase(names, "");
  return names;
}

std::string names_text(const Strings& names) {
  std::string text;
  for (const std::string& name : names) {
    if (!text.empty()) text += ',';
    for (const char letter : name) {
      if (letter == ',') text += '\\';
      text += letter;
    }
  }
  return text;
}

Attribute parse_attribute(std::string name, std::string_view text) {
  if (is_among(name, kFlags) && (same_letters(text, "true") || same_letters(text, "false"))) {
    return {std::move(name), same_letters(text, "true")};
  }
  // "clip" is a flag in a PriorBox, but a number in a recurrent layer.
  if (const auto bound = name == "clip" ? parse_number(text) : std::nullopt) return {std::move(name), *bound};
  const Strings parts = is_among(name, kTexts) ? Strings() : split_list(text);
  if (parts.size() == 1) {
    if (const auto integer = parse_integer(parts[0])) return {std::move(name), *integer};
    if (const auto number = parse_number(parts[0])) return {std::move(name), *number};
  } else if (!parts.empty()) {
    if (auto integers = parse_all<int64_t>(parts, parse_integer)) return {std::move(name), *std::move(integers)};
    if (auto numbers = parse_all<float>(parts, parse_number)) return {std::move(name), *std::move(numbers)};
  }
  return {std::move(name), std::string(text)};
}

std::string attribute_text(const Attribute& attribute) {
  if (const auto* integer = std::get_if<int64_t>(&attribute.value)) {
    return is_among(attribute.name, kFlags) && (*integer == 0 || *integer == 1) ? fmt::format("{}", *integer == 1)
                                                                                : std::to_string(*integer);
  }
  if (const auto* number = std::get_if<double>(&attribute.value)) return fmt::format("{}", *number);
  if (const auto* list = std::get_if<Ints>(&attribute.value)) return list_text(*list);
  if (const auto* list = std::get_if<Floats>(&attribute.value)) return list_text(*list);
  if (const auto* list = std::get_if<Strings>(&attribute.value)) return join(*list, ",");
  return to_string(attribute);
}

std::string port_map_tag(std::string_view body) {
  return fmt::format("{}port_map", body.substr(0, body.rfind("body")));
}

PortMap PortMap::of(const Node& node, std::string_view body) {
  PortMap map;
  const Ints links = node.attributes.integers(kHidden + port_map_tag(body), {});
  for (size_t i = 0; i + kLinkFields <= links.size(); i += kLinkFields) {
    const int64_t* row = &links[i];
    map.links.push_back(
        {static_cast<Link::Role>(row[0]), row[1], row[2], row[3] != 0, row[4], row[5], row[6], row[7], row[8]});
  }
  const Ints edges = node.attributes.integers("@back_edges", {});
  for (size_t i = 0; i + 2 <= edges.size(); i += 2) map.back_edges.push_back({edges[i], edges[i + 1]});
  return map;
}

void PortMap::attach_to(Node& node, std::string_view body) const {
  Ints rows;
  for (const Link& link : links) {
    rows.insert(rows.end(), {static_cast<int64_t>(link.role), link.outer, link.inner, link.has_axis ? 1 : 0, link.axis,
                             link.start, link.end, link.stride, link.part_size});
  }
  node.attributes.set({kHidden + port_map_tag(body), rows});
  Ints edges;
  for (const BackEdge& edge : back_edges) edges.insert(edges.end(), {edge.output, edge.input});
  if (!edges.empty()) node.attributes.set({"@back_edges", edges});
}

}  // namespace opfit::openvino
