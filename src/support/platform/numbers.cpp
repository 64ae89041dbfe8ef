#include "support/platform/numbers.h"

#ifdef _LIBCPP_VERSION  // its from_chars takes no doubles before version 20, or before macOS 26
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <locale>
#include <string>
#if __has_include(<xlocale.h>)
#include <xlocale.h>
#endif

std::optional<double> opfit::read_double(std::string_view text) {
  if (text.empty() || text[0] == '+' || text.find_first_of(" \t\n\v\f\rxX") != text.npos) return std::nullopt;
  static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string terminated(text);
  char* end = nullptr;
  errno = 0;
  const double value = strtod_l(terminated.c_str(), &end, c_locale);
  const bool is_out_of_range = errno == ERANGE && (value == 0 || std::isinf(value));
  return end == terminated.c_str() + text.size() && !is_out_of_range ? std::optional(value) : std::nullopt;
}
#else
#include <charconv>

std::optional<double> opfit::read_double(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}
#endif
