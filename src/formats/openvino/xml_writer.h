#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pugi {
class xml_node;
}

namespace opfit::openvino {

// Writes indented XML as text, in order. For a large model, a tree of its elements would take ten times the memory.
class XmlWriter {
 public:
  explicit XmlWriter(size_t depth = 0) : outer_depth_(depth) {}  // how many elements will be around this text

  void open(std::string_view tag);
  void set(std::string_view attribute, std::string_view text);  // of the element that was just opened
  void set(std::string_view attribute, int64_t number);
  void close();

  // These add children to the open element.
  void add_number(std::string_view tag, int64_t number);
  void add(const XmlWriter& elements);
  void add(const pugi::xml_node& element);

  size_t depth() const { return outer_depth_ + open_tags_.size(); }
  const std::string& text() const { return text_; }

 private:
  void end_start_tag();

  size_t outer_depth_;
  std::vector<std::string> open_tags_;
  bool is_in_start_tag_ = false;
  std::string text_;
};

}  // namespace opfit::openvino
