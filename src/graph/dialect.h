#pragma once

#include <string>
#include <string_view>

namespace opfit {

// The set of ops that a node belongs to: opfit's core ops, or those of one file format. Each format defines its own
// dialect, in its folder.
struct Dialect {
  std::string_view id;             // in profiles and flags, such as "openvino"; empty for core
  std::string_view name = "core";  // in messages, such as "OpenVINO IR"

  static const Dialect core;

  constexpr bool operator==(const Dialect& other) const { return id == other.id; }
  constexpr auto operator<=>(const Dialect& other) const { return id <=> other.id; }
};

inline constexpr Dialect Dialect::core{};

inline std::string to_string(Dialect dialect) { return std::string(dialect.name); }

}  // namespace opfit
