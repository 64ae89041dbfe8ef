#pragma once

#include <string>

// Protobuf's text format, as in a .pbtxt file. These give the binary form, without the fields that opfit does not read.
// They refuse bad syntax, and name the line.
namespace opfit::tensorflow {

std::string graph_def_from_text(std::string_view text);
std::string saved_model_from_text(std::string_view text);

std::string_view first_word(std::string_view text);  // after any spaces and comments

}  // namespace opfit::tensorflow
