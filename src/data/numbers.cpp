#include "data/numbers.h"

#include <algorithm>
#include <cctype>

#include "support/error.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr std::string_view kSeparators = " \t,;|[](){}\"'";
// What spreadsheets write for a failed formula.
constexpr std::string_view kCellErrors[] = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"};
constexpr std::string_view kMissingValues[] = {"na", "n/a", "none", "null", "-", "?"};

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  for (size_t start = line.find_first_not_of(kSeparators); start != std::string_view::npos;) {
    const size_t end = line.find_first_of(kSeparators, start);
    std::string_view word = line.substr(start, end - start);
    const bool is_enclosed = start > 0 && line[start - 1] == '(' && end < line.size() && line[end] == ')';
    if (is_enclosed) word = line.substr(start - 1, word.size() + 2);  // (5) may mean -5, so it is not taken for 5
    // Skip Python's repr.
    if (word != "array" && word != "tensor" && !word.starts_with("dtype=")) words.push_back(word);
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

// A row of numbers whose first cell is bad is no title.
bool is_title(const std::vector<std::string_view>& words) {
  const auto numbers = std::ranges::count_if(words, [](auto word) { return parse_number(word).has_value(); });
  if (std::ranges::count(words, "-") == std::ssize(words)) return true;  // a row of units, all of them "-"
  return !std::ranges::all_of(words, stands_for_number) && !parse_number(words[0]) && 2 * numbers <= std::ssize(words);
}

struct Line {
  size_t number;
  std::string text;
};
using Lines = std::vector<Line>;

Lines lines_without_comments(std::string_view text) {
  Lines lines;
  for (size_t start = 0, number = 1; start < text.size(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    if (end > start) lines.push_back({number, std::string(without_comment(text.substr(start, end - start)))});
    start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
  }
  return lines;
}

std::string with_decimal_points(std::string text) {
  std::ranges::replace(text, ',', '.');
  return text;
}

bool begins_the_data(std::string_view line) {
  const std::vector<std::string_view> words = words_of(line);
  return !words.empty() && !is_title(words);
}

// Spreadsheets that write 0,5 separate their cells with semicolons. A semicolon in a title does not count if a blank
// follows it, as in prose.
bool has_decimal_commas(const Lines& lines) {
  bool has_semicolon = false;
  bool is_data = false;
  for (const auto& [number, line] : lines) {
    is_data = is_data || begins_the_data(with_decimal_points(line));
    if (is_data && line.find_first_of(".[") != std::string::npos) return false;
    const size_t mark = line.find(';');
    has_semicolon = has_semicolon || (mark != std::string::npos && (is_data || line[mark + 1] != ' '));
  }
  return has_semicolon;
}

// Without comments, blank lines and titles.
Lines data_lines(std::string_view text) {
  Lines lines = lines_without_comments(text);
  if (has_decimal_commas(lines)) {
    for (Line& line : lines) line.text = with_decimal_points(std::move(line.text));
  }
  lines.erase(lines.begin(), std::ranges::find_if(lines, begins_the_data, &Line::text));
  std::erase_if(lines, [](const Line& line) { return words_of(line.text).empty(); });
  return lines;
}

size_t cells_of(const Line& line) {
  return 1 + std::ranges::count_if(line.text, [](char letter) { return letter == ',' || letter == ';'; });
}

// Finds a line with an empty cell, when the lines differ in how many numbers they hold. An empty cell at the end of a
// line counts only in a table: in a list, it is just a separator before a line break.
const Line* line_with_gap(const Lines& lines) {
  const bool is_grid = lines.size() > 1 && std::ranges::all_of(lines, [&](const Line& line) {
                         return cells_of(line) == cells_of(lines[0]) && line.text.find('[') == std::string::npos;
                       });
  const auto found = std::ranges::find_if(lines, [&](const Line& line) {
    const std::vector<std::string_view> words = words_of(line.text);
    return has_empty_cell(words) || (is_grid && words.size() < cells_of(line));
  });
  return found == lines.end() ? nullptr : &*found;
}

// "1,234" in quotes is one cell, and its comma may mark thousands or decimals.
bool has_comma_in_cell(std::string_view line) {
  for (size_t open = line.find('"'); open != std::string_view::npos;) {
    const size_t close = line.find('"', open + 1);
    if (close == std::string_view::npos) break;
    const std::string_view cell = line.substr(open + 1, close - open - 1);
    if (std::ranges::count(cell, ',') == 1 && cell.find_first_of(" [") == std::string_view::npos) return true;
    open = line.find('"', close + 1);
  }
  return false;
}

// Detects lines such as 1.500,5;2, whose points stopped the commas from being read as decimal commas.
bool has_comma_between_semicolons(std::string_view line) {
  const std::string_view cells = line.substr(0, line.find_last_of("0123456789"));
  return cells.find(';') != std::string_view::npos && cells.find(',') != std::string_view::npos;
}

}  // namespace

bool stands_for_number(std::string_view word) {
  if (parse_number(word) || word.starts_with('#') || std::ranges::count(kMissingValues, lowercase(word)) > 0)
    return true;
  if (word >= "０" && word < "：") return true;  // it starts with a full-width digit
  constexpr size_t kLongestSign = 3;             // in bytes: a typeset minus, or a currency
  const size_t digit = word.find_first_of("0123456789");
  return digit <= kLongestSign && std::ranges::none_of(word.substr(0, digit), [](unsigned char letter) {
           return letter < 0x80 && std::isalpha(letter);
         });
}

Tensor read_numbers(const Path& path) {
  const MappedFile file(path);
  const std::string_view text = without_bom(file.text());
  if (text.find('\0') != std::string::npos) {
    bad_input("{} is not UTF-8 text, nor a .npy, .npz, picture or sound file", path.string());
  }
  const Lines lines = data_lines(text);
  if (lines.empty()) bad_input("{} holds no numbers", path.string());

  std::vector<double> numbers;
  const size_t columns = words_of(lines[0].text).size();
  const bool has_brackets =
      std::ranges::any_of(lines, [](const Line& line) { return line.text.find('[') != std::string::npos; });
  bool is_table = lines.size() > 1 && !has_brackets;
  for (const auto& [line_number, line] : lines) {
    if (has_comma_in_cell(line) || (!has_brackets && has_comma_between_semicolons(line))) {
      bad_input("{}, line {}: a comma in a cell may mark thousands or decimals", path.string(), line_number);
    }
    const std::vector<std::string_view> words = words_of(line);
    for (const std::string_view word : words) {
      const std::optional<double> number = parse_number(word);
      if (!number) bad_input("{}, line {}: \"{}\" is not a number", path.string(), line_number, word.substr(0, 40));
      numbers.push_back(*number);
    }
    is_table = is_table && words.size() == columns;
  }
  // A column that is empty in every row shifts no numbers, so it is no error.
  if (const Line* gap = is_table ? nullptr : line_with_gap(lines)) {
    bad_input("{}, line {}: a cell is empty", path.string(), gap->number);
  }
  const int64_t count = std::ssize(numbers);
  return Tensor::of(is_table && columns > 1 ? Ints{std::ssize(lines), count / std::ssize(lines)} : Ints{count},
                    numbers);
}

}  // namespace opfit
