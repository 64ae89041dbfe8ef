#pragma once

#include "graph/tensor.h"
#include "support/platform/file.h"

namespace opfit {

// A text file of numbers, as float64: [rows, columns] where it is a table, else one flat list. Commas, semicolons,
// blanks, brackets and quotes separate numbers. Title lines at the top, blank lines and # comments are skipped.
Tensor read_numbers(const Path& path);

// A number, a damaged one such as "3.2s", or a mark for a missing one such as "N/A". Such a word is never skipped.
bool stands_for_number(std::string_view word);

}  // namespace opfit
