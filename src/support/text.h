#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <vector>

namespace opfit {

using Ints = std::vector<int64_t>;

std::string to_string(const Ints& values);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// A type that has a to_string().
template <class T>
concept Printable =
    !std::is_arithmetic_v<T> && !std::is_same_v<T, fmt::string_view> && requires(const T& value) { to_string(value); };

}  // namespace opfit

// Lets fmt format any such type.
template <opfit::Printable T>
struct fmt::formatter<T> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(const T& value, format_context& context) const {
    using opfit::to_string;
    auto out = context.out();  // by hand: format_to would need the heavy <fmt/format.h>
    for (const char letter : to_string(value)) *out++ = letter;
    return out;
  }
};
