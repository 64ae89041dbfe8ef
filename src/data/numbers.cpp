#include "data/numbers.h"

#include <algorithm>
#include <cctype>

#include "graph/error.h"
#include "graph/words.h"

namespace opfit {
namespace {

constexpr std::string_view kSeparators = " \t,;|[](){}\"'";
// What spreadsheets write for a failed formula.
constexpr std::string_view kCellErrors[] = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"};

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

std::string_view without_comment(std::string_view line) {
  const size_t mark = line.find('#');
  const std::string_view rest = line.substr(std::min(mark, line.size()));
  const bool is_cell =
      std::ranges::any_of(kCellErrors, [&](std::string_view error) { return rest.starts_with(error); });
  return is_cell ? line : line.substr(0, mark);
}

bool has_empty_cell(const std::vector<std::string_view>& words) {
  return std::adjacent_find(words.begin(), words.end(), [](std::string_view left, std::string_view right) {
           const std::string_view between(left.end(), right.begin());
           return between.find(",,") != std::string_view::npos || between.find(";;") != std::string_view::npos;
         }) != words.end();
}

bool is_damaged_number(std::string_view word) {
  const bool has_digit = word.find_first_of("0123456789") != std::string_view::npos;
  return word.starts_with('#') || (has_digit && !std::isalpha(static_cast<unsigned char>(word[0])));
}

// A row of numbers whose first cell is bad is no title.
bool is_title(const std::vector<std::string_view>& words) {
  if (words.size() == 1 && is_damaged_number(words[0])) return false;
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
  size_t line_with_gap = 0;
  for (size_t start = 0, line_number = 1; start < text.size(); ++line_number) {
    const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    const std::string_view line = std::string_view(text).substr(start, end - start);
    start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);

    const std::vector<std::string_view> words = words_of(without_comment(line));
    if (words.empty() || (numbers.empty() && is_title(words))) continue;
    for (const std::string_view word : words) {
      const std::optional<double> number = parse_number(word);
      if (!number) bad_input("{}, line {}: \"{}\" is not a number", path.string(), line_number, word.substr(0, 40));
      numbers.push_back(*number);
    }
    is_table = is_table && (rows == 0 || words.size() == columns) && line.find('[') == std::string_view::npos;
    if (line_with_gap == 0 && has_empty_cell(words)) line_with_gap = line_number;
    columns = words.size();
    ++rows;
  }
  if (numbers.empty()) bad_input("{} holds no numbers", path.string());
  // A column that is empty throughout shifts nothing.
  if (line_with_gap > 0 && (!is_table || rows == 1))
    bad_input("{}, line {}: a cell is empty", path.string(), line_with_gap);
  const int64_t count = std::ssize(numbers);
  return Tensor::of(is_table && rows > 1 && columns > 1 ? Ints{rows, count / rows} : Ints{count}, numbers);
}

}  // namespace opfit
