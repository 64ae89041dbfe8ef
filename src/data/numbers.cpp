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

struct Line {
  size_t number;
  std::string text;
};

// Without comments, blank lines and titles.
std::vector<Line> data_lines(std::string_view text) {
  std::vector<Line> lines;
  for (size_t start = 0, number = 1; start < text.size(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    const std::string_view line = without_comment(text.substr(start, end - start));
    start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
    const std::vector<std::string_view> words = words_of(line);
    if (!words.empty() && !(lines.empty() && is_title(words))) lines.push_back({number, std::string(line)});
  }
  return lines;
}

bool any_has(const std::vector<Line>& lines, char letter) {
  return std::ranges::any_of(lines, [&](const Line& line) { return line.text.find(letter) != std::string::npos; });
}

// Spreadsheets that write 0,5 separate their cells with semicolons.
bool has_decimal_commas(const std::vector<Line>& lines) {
  return any_has(lines, ';') && !any_has(lines, '.') && !any_has(lines, '[');
}

}  // namespace

Tensor read_numbers(const Path& path) {
  const MappedFile file(path);
  const std::string_view text = without_bom(file.text());
  if (text.find('\0') != std::string::npos) {
    bad_input("{} is not UTF-8 text, nor a .npy, .npz, picture or sound file", path.string());
  }
  std::vector<Line> lines = data_lines(text);
  if (has_decimal_commas(lines)) {
    for (Line& line : lines) std::ranges::replace(line.text, ',', '.');
  }

  std::vector<double> numbers;
  int64_t rows = 0;
  size_t columns = 0;
  bool is_table = true;
  size_t line_with_gap = 0;
  for (const auto& [line_number, line] : lines) {
    const std::vector<std::string_view> words = words_of(line);
    for (const std::string_view word : words) {
      const std::optional<double> number = parse_number(word);
      if (!number) bad_input("{}, line {}: \"{}\" is not a number", path.string(), line_number, word.substr(0, 40));
      numbers.push_back(*number);
    }
    is_table = is_table && (rows == 0 || words.size() == columns) && line.find('[') == std::string::npos;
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
