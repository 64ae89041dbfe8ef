#pragma once

#include "ops/builder.h"

namespace opfit {

enum class Fidelity : uint8_t {
  bit_exact,
  up_to_rounding,  // equal in real arithmetic; rounding may differ
  approximate,     // used only with --approximate
};
std::string to_string(Fidelity fidelity);

// A rewrite pattern: it expresses one core op in other core ops. It knows no target and no format, and leaves its
// Transposes to the layout pass. It is tried only on an illegal node, and kept only if all the nodes that it makes are
// legal, or can be made so by further rewrites.
struct Rewrite {
  std::string_view name;
  Fidelity fidelity;
  const OpInfo* op;  // null: tried on every op
  Outcome (*apply)(Builder& b, const Node& n);
  bool is_for_targets = false;  // not tried where only the format itself sets limits
  bool is_for_floats = false;   // its new values would not survive 8 bits, so it is not tried before calibration
  bool is_for_half = false;     // right only over the range of float16, so tried only for targets that compute in that
};

// For `Outcome tile_as_concat(Builder& b, const Tile& op, const Node& n)`:
//   rewrite<Tile, tile_as_concat>("tile-as-concat", Fidelity::bit_exact)
template <CoreOp T, Outcome (*Apply)(Builder&, const T&, const Node&)>
constexpr Rewrite rewrite(std::string_view name, Fidelity fidelity) {
  return {name, fidelity, &T::info, [](Builder& b, const Node& n) { return Apply(b, *n.as<T>(), n); }};
}

constexpr Rewrite for_floats(Rewrite rewrite) {
  rewrite.is_for_floats = true;
  return rewrite;
}

constexpr Rewrite for_half(Rewrite rewrite) {
  rewrite.is_for_half = true;
  return rewrite;
}

// Every rewrite, in the order in which they are tried.
const std::vector<Rewrite>& all_rewrites();

}  // namespace opfit
