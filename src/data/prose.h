#pragma once

#include "support/platform/file.h"
#include "support/text.h"

// Files of words, as opposed to text files of numbers.
namespace opfit {

// Whether this is a file of words, or a folder that has such files and no other data.
bool is_prose(const Path& source);

// The text of each file, without a byte order mark or blanks around it, and with every line ending in "\n".
// BadInput for a file that is not UTF-8.
std::vector<std::string> read_prose(const Path& source);

}  // namespace opfit
