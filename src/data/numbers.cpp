#include "data/numbers.h"

#include <algorithm>

#include "graph/error.h"
#include "graph/words.h"

namespace opfit {
namespace {

constexpr std::string_view kSeparators = " \t,;|[](){}\"'";

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  for (size_t start = line.find_first_not_of(kSeparators); start != std::string_view::npos;) {
    const size_t end = line.find_first_of(kSeparators, start);
    std::string_view word = line.substr(start, end - start);
    const bool is_enclosed = start > 0 && line[start - 1] == '(' && end < line.size() && line[end] == ')';
    if (is_enclosed) word = line.substr(start - 1, word.size() + 2);  // (5) may mean -5, so it is not taken for 5
    if (word != "array" && word != "tensor" && !word.starts_with("dtype=")) words.push_back(word);  // as Python prints
    start = line.find_first_not_of(kSeparators, end);
  }
  return words;
}

// A row of numbers whose first cell is bad is no title.
bool is_title(const std::vector<std::string_view>& words) {
  const auto numbers =
      std::count_if(words.begin(), words.end(), [](auto word) { return parse_number(word).has_value(); });
  return !parse_number(words[0]) && 2 * numbers <= std::ssize(words);
}

// Spreadsheets that write 0,5 separate their cells with semicolons.
bool has_decimal_commas(std::string_view text) {
  if (text.find('.') != std::string_view::npos) return false;
  return text.find(';') != std::string_view::npos && text.find('[') == std::string_view::npos;
}

}  // namespace

Tensor read_numbers(const Path& path) {
  const MappedFile file(path);
  std::string text(without_bom(file.text()));
  if (text.find('\0') != std::string::npos) {
    bad_input("{} is not UTF-8 text, nor a .npy, .npz, picture or sound file", path.string());
  }
  if (has_decimal_commas(text)) std::replace(text.begin(), text.end(), ',', '.');

  std::vector<double> numbers;
  int64_t rows = 0;
  size_t columns = 0;
  bool is_table = true;
  for (size_t start = 0, line_number = 1; start < text.size(); ++line_number) {
    const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    const std::string_view line = std::string_view(text).substr(start, end - start);
    start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);

    const std::vector<std::string_view> words = words_of(line.substr(0, line.find('#')));
    if (words.empty() || (numbers.empty() && is_title(words))) continue;
    for (const std::string_view word : words) {
      const std::optional<double> number = parse_number(word);
      if (!number) bad_input("{}, line {}: \"{}\" is not a number", path.string(), line_number, word.substr(0, 40));
      numbers.push_back(*number);
    }
    is_table = is_table && (rows == 0 || words.size() == columns) && line.find('[') == std::string_view::npos;
    columns = words.size();
    ++rows;
  }
  if (numbers.empty()) bad_input("{} holds no numbers", path.string());
  const int64_t count = std::ssize(numbers);
  return Tensor::of(is_table && rows > 1 && columns > 1 ? Ints{rows, count / rows} : Ints{count}, numbers);
}

}  // namespace opfit
