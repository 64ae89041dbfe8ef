#include "formats/openvino/xml_writer.h"

#include <fmt/format.h>

#include <pugixml.hpp>
#include <sstream>
#include <utility>

namespace opfit::openvino {
namespace {

// XML cannot hold a null character, so the text ends there.
void append_escaped(std::string& to, std::string_view text) {
  for (const char letter : text) {
    if (letter == '\0') return;
    if (letter == '&') {
      to += "&amp;";
    } else if (letter == '<') {
      to += "&lt;";
    } else if (letter == '"') {
      to += "&quot;";
    } else if (static_cast<unsigned char>(letter) < ' ') {
      to += fmt::format("&#{:02};", static_cast<int>(letter));
    } else {
      to += letter;
    }
  }
}

void append_number(std::string& to, int64_t number) {
  const fmt::format_int digits(number);
  to.append(digits.data(), digits.size());
}

}  // namespace

void XmlWriter::end_start_tag() {
  if (std::exchange(is_in_start_tag_, false)) text_ += ">\n";
}

void XmlWriter::open(std::string_view tag) {
  end_start_tag();
  text_.append(depth(), '\t') += '<';
  text_ += tag;
  open_tags_.emplace_back(tag);
  is_in_start_tag_ = true;
}

void XmlWriter::set(std::string_view attribute, std::string_view text) {
  (text_ += ' ').append(attribute) += "=\"";
  append_escaped(text_, text);
  text_ += '"';
}

void XmlWriter::set(std::string_view attribute, int64_t number) {
  (text_ += ' ').append(attribute) += "=\"";
  append_number(text_, number);
  text_ += '"';
}

void XmlWriter::close() {
  if (std::exchange(is_in_start_tag_, false)) {
    text_ += " />\n";
  } else {
    text_.append(depth() - 1, '\t').append("</").append(open_tags_.back()) += ">\n";
  }
  open_tags_.pop_back();
}

void XmlWriter::add_number(std::string_view tag, int64_t number) {
  end_start_tag();
  (text_.append(depth(), '\t') += '<').append(tag) += '>';
  append_number(text_, number);
  text_.append("</").append(tag) += ">\n";
}

void XmlWriter::add(const XmlWriter& elements) {
  if (elements.text_.empty()) return;
  end_start_tag();
  text_ += elements.text_;
}

void XmlWriter::add(const pugi::xml_node& element) {
  end_start_tag();
  std::ostringstream printed;
  element.print(printed, "\t", pugi::format_default, pugi::encoding_utf8, static_cast<unsigned>(depth()));
  text_ += printed.str();
}

}  // namespace opfit::openvino
