#include "formats/openvino/metadata.h"

#include <algorithm>
#include <cctype>
#include <pugixml.hpp>
#include <ranges>
#include <sstream>

#include "formats/openvino/syntax.h"
#include "support/limits.h"

namespace opfit::openvino {
namespace {

using Xml = pugi::xml_node;
namespace key = metadata_key;

constexpr const char* kFramework = "framework";  // the section in which OpenVINO's own converter puts ONNX's metadata
constexpr const char* kModelInfo = "model_info";
constexpr const char* kNamedEntry = "info";  // <info name="...">, for a name that a tag cannot have

// The <rt_info> that the reader kept as text; an empty one if there was none.
class RuntimeInfo {
 public:
  explicit RuntimeInfo(const Attributes& holder = {}) {
    document_.load_string(holder.text(kRuntimeInfo, "<rt_info/>").c_str());
  }

  Xml root() const { return document_.document_element(); }
  Xml layout() const { return root().find_child_by_attribute("attribute", "name", "layout"); }

  void store_in(Attributes& holder) const {
    if (!root().first_child()) return holder.erase(kRuntimeInfo);
    std::ostringstream text;
    root().print(text, "", pugi::format_raw);
    holder.set({kRuntimeInfo, text.str()});
  }

 private:
  pugi::xml_document document_;
};

std::string name_of(Xml entry) {
  return std::string_view(entry.name()) == kNamedEntry ? entry.attribute("name").as_string(kNamedEntry) : entry.name();
}

std::string key_of(const Strings& path) {
  if (path.size() == 2 && path[0] == kFramework) return path[1];
  if (path.size() > 1 && path[0] == kModelInfo) return join(path, " ");
  return prefixed(key::kRuntimeInfo, join(path, "/"));
}

Strings split(std::string_view text, char separator) {
  Strings parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

Strings path_of(std::string_view name) {
  Strings path;
  if (name.starts_with(key::kModelInfo)) path = split(name, ' ');
  if (name.starts_with(key::kRuntimeInfo)) path = split(name.substr(key::kRuntimeInfo.size()), '/');
  const bool is_usable = !path.empty() && std::ssize(path) < limits::kNesting && std::ranges::count(path, "") == 0;
  return is_usable ? path : Strings{kFramework, std::string(name)};
}

void read_entries(Xml section, Strings& path, Metadata& metadata) {
  for (const Xml entry : section.children()) {
    if (entry.type() != pugi::node_element) continue;
    path.push_back(name_of(entry));
    if (const pugi::xml_attribute value = entry.attribute("value")) {
      metadata[key_of(path)] = decoded_from_text(value.value());
    }
    read_entries(entry, path, metadata);
    path.pop_back();
  }
}

// Older releases read only the names of tags, so <info> is the last resort.
Xml append_entry(Xml section, const std::string& name) {
  const auto suits_tag = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  const bool is_tag = !name.empty() && !std::isdigit(static_cast<unsigned char>(name[0])) && name != kNamedEntry &&
                      std::ranges::all_of(name, suits_tag);
  Xml entry = section.append_child(is_tag ? name.c_str() : kNamedEntry);
  if (!is_tag) entry.append_attribute("name") = name.c_str();
  return entry;
}

// Stores each port's layout from `metadata` in its rt_info, and removes the stored keys from `others`.
std::vector<Port> with_layouts(std::vector<Port> ports, const Metadata& metadata, Metadata& others) {
  for (Port& port : ports) {
    const std::string name = prefixed(key::kLayout, port.name);
    const std::string layout = value_of(metadata, name);
    const RuntimeInfo info(port.extras);
    info.root().remove_child(info.layout());
    if (layout.starts_with('[') && layout.ends_with(']')) {
      Xml entry = info.root().append_child("attribute");
      entry.append_attribute("name") = "layout";
      entry.append_attribute("version") = "0";
      entry.append_attribute("layout") = layout.c_str();
      others.erase(name);
    }
    info.store_in(port.extras);
  }
  return ports;
}

}  // namespace

Metadata read_metadata(const Model& model) {
  Metadata metadata;
  Strings path;
  read_entries(RuntimeInfo(model.extras).root(), path, metadata);
  for (const std::vector<Port>* ports : {&model.graph.inputs(), &model.graph.outputs()}) {
    for (const Port& port : *ports) {
      const std::string layout = RuntimeInfo(port.extras).layout().attribute("layout").value();
      if (!layout.empty()) metadata[prefixed(key::kLayout, port.name)] = layout;
    }
  }
  return metadata;
}

void store_metadata(Model& model, const Metadata& metadata) {
  Metadata others = metadata;
  model.graph.set_inputs(with_layouts(model.graph.inputs(), metadata, others));
  model.graph.set_outputs(with_layouts(model.graph.outputs(), metadata, others));

  const RuntimeInfo info;
  std::map<Strings, Xml> entries;
  for (const auto& [name, value] : others) {
    if (name.empty() || !is_text(name)) continue;
    Xml entry = info.root();
    Strings path;
    for (const std::string& part : path_of(name)) {
      path.push_back(part);
      if (!entries.contains(path)) entries[path] = append_entry(entry, part);
      entry = entries[path];
    }
    entry.remove_attribute("value");
    entry.append_attribute("value") = encoded_as_text(value).c_str();
  }
  info.store_in(model.extras);
}

void remove_annotations(Attributes& holder) {
  const RuntimeInfo old(holder);
  const RuntimeInfo plain;
  for (const Xml entry : old.root().children("attribute")) {
    const bool is_flag =
        std::distance(entry.attributes_begin(), entry.attributes_end()) == 2 && entry.attribute("version");
    if (!entry.first_child() && (is_flag || entry == old.layout())) plain.root().append_copy(entry);
  }
  plain.store_in(holder);
}

}  // namespace opfit::openvino
