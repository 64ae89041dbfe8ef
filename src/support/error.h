#pragma once

#include <stdexcept>

#include "support/text.h"

namespace opfit {

// Bad usage or an unreadable file: exit status 2.
class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The input is valid, but what was asked cannot be done: exit status 1. Thrown inside an op converter or a rewrite, it
// means only that the converter or rewrite does not apply to that layer.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_bad_input(fmt::string_view text, fmt::format_args arguments);
[[noreturn]] void throw_refusal(fmt::string_view text, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void bad_input(fmt::format_string<const Args&...> text, const Args&... arguments) {
  throw_bad_input(text, fmt::make_format_args(arguments...));
}

// Throws a Refusal.
template <class... Args>
[[noreturn]] void decline(fmt::format_string<const Args&...> text, const Args&... arguments) {
  throw_refusal(text, fmt::make_format_args(arguments...));
}

// Throws a Refusal unless the condition holds.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> text, const Args&... arguments) {
  if (!condition) throw_refusal(text, fmt::make_format_args(arguments...));
}

}  // namespace opfit
