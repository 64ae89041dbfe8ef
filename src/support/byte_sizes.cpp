#include "support/byte_sizes.h"

#include <array>
#include <cmath>

#include "support/words.h"

namespace opfit {

std::optional<int64_t> parse_memory_size(std::string_view text) {
  constexpr double kMostBytes = 1e15;
  const std::string typed = lowercase(trimmed(text));
  const size_t digits = std::min(typed.find_first_not_of("0123456789."), typed.size());
  std::optional<double> bytes = parse_number(typed.substr(0, digits));
  std::string_view unit = trimmed(std::string_view(typed).substr(digits));
  if (const size_t power = unit.empty() ? unit.npos : std::string_view("kmg").find(unit[0]); power != unit.npos) {
    if (bytes) *bytes *= std::pow(1024, power + 1);
    unit.remove_prefix(unit.substr(1).starts_with('i') ? 2 : 1);
  }
  const bool is_bytes = unit.empty() || unit == "b" || unit == "byte" || unit == "bytes";
  if (!bytes || !is_bytes || *bytes < 1 || *bytes > kMostBytes) return std::nullopt;
  return static_cast<int64_t>(*bytes);
}

std::string memory_text(int64_t bytes) {
  constexpr std::array kUnits{"KiB", "MiB", "GiB"};
  if (bytes < 1024) return counted(bytes, "byte");
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  const double steps = size < 10 ? 100 : size < 100 ? 10 : 1;  // three digits
  return fmt::format("{:g} {}", std::ceil(size * steps) / steps, kUnits.at(unit));
}

}  // namespace opfit
