#include <algorithm>

#include "legalize/rewrites/parts.h"

// Computes 64-bit ops in 32 bits. That is approximate, unless the graph shows that the extra bits do not matter.
namespace opfit {
namespace {

bool is_double(Value x) { return x && x.dtype() == DType::float64; }

bool only_moves(const Node& n) {
  return n.is_core() && (n.op.traits().category == OpCategory::movement || n.as<Select>());
}

// What is found along the paths of float64 values that lead into a node, or out of it.
struct Paths {
  bool ends_in_float32 = true;  // on every path
  bool only_moved = true;
};

// `step` examines one value, and adds its neighbours to the list of those to visit.
Paths walk(Values pending, const std::function<void(Value, Paths&, Values&)>& step) {
  constexpr size_t kMostValues = 512;
  Paths paths;
  ValueSet seen;
  while (!pending.empty() && paths.ends_in_float32) {
    const Value x = pending.back();
    pending.pop_back();
    if (is_double(x) && seen.insert(x).second) step(x, paths, pending);
    if (seen.size() > kMostValues) paths.ends_in_float32 = false;
  }
  return paths;
}

bool fits_float32(Value x) { return x.is_float() || byte_size(x.dtype()) <= 2 || known_dims(x); }

void step_back(Value x, Paths& paths, Values& pending) {
  const Node* producer = x.producer();
  if (x.is_constant()) {
    paths.only_moved &= x.constant().cast(DType::float32).cast(DType::float64) == x.constant();
  } else if (!producer || !producer->is_core() || !producer->bodies.empty()) {
    paths.ends_in_float32 = false;
  } else if (producer->as<Cast>()) {
    paths.ends_in_float32 &= fits_float32(producer->input(0));
  } else {
    paths.only_moved &= only_moves(*producer);
    pending.insert(pending.end(), producer->inputs.begin(), producer->inputs.end());
  }
}

// The float64 values that a node's results go into; nullopt if they go into anything else. A boolean result may only be
// the condition of a Select between such values.
std::optional<Values> onward(const Node& n) {
  Values next;
  for (const Value y : n.outputs) {
    if (y.dtype() != DType::boolean) {
      next.push_back(y);
      continue;
    }
    if (y.is_output()) return std::nullopt;
    for (const Node* user : y.users()) {
      if (!user->as<Select>()) return std::nullopt;
      next.push_back(user->output());
    }
  }
  return std::all_of(next.begin(), next.end(), is_double) ? std::optional(next) : std::nullopt;
}

void step_on(Value x, Paths& paths, Values& pending) {
  paths.ends_in_float32 &= !x.is_output();
  for (const Node* user : x.users()) {
    if (const auto* cast = user->as<Cast>()) {
      paths.ends_in_float32 &= is_float(cast->to);
      continue;
    }
    const std::optional<Values> next = onward(*user);
    paths.ends_in_float32 &= user->is_core() && user->bodies.empty() && next.has_value();
    paths.only_moved &= only_moves(*user);
    if (next) pending.insert(pending.end(), next->begin(), next->end());
  }
}

Outcome narrow_float64(Builder& b, const Node& n) {
  if (!is_portable(n) || is_quantized(n)) return Outcome::no_match();
  return computed_as(b, n, [](Value x) { return is_double(x) ? DType::float32 : x.dtype(); });
}

// A movement op loses nothing in float32 if its values come from float32 or are about to be cast to it. Arithmetic
// needs both, and then differs only by float32 rounding.
Outcome narrow_between_float32(Builder& b, const Node& n) {
  if (std::none_of(n.inputs.begin(), n.inputs.end(), is_double)) return Outcome::no_match();
  const Paths before = walk(n.inputs, step_back);
  const std::optional<Values> next = onward(n);
  const Paths after = next ? walk(*next, step_on) : Paths{.ends_in_float32 = false};
  const auto is_lossless = [&](const Paths& paths) {
    return only_moves(n) && paths.ends_in_float32 && paths.only_moved;
  };
  const bool is_harmless =
      (before.ends_in_float32 && after.ends_in_float32) || is_lossless(before) || is_lossless(after);
  return is_harmless ? narrow_float64(b, n) : Outcome::no_match();
}

Outcome narrow_int64(Builder& b, const Node& n) {
  if (!is_portable(n) || is_quantized(n)) return Outcome::no_match();
  for (const Value x : n.inputs) {
    const bool is_lost = x.is_constant() && x.dtype() == DType::int64 &&
                         x.constant().cast(DType::int32).cast(DType::int64) != x.constant();
    if (is_lost) return refuse("a constant does not fit int32");
  }
  return computed_as(b, n, [](Value x) { return x.dtype() == DType::int64 ? DType::int32 : x.dtype(); });
}

}  // namespace

Rewrites narrowing_rewrites() {
  return {
      {"narrow-between-float32", Fidelity::up_to_rounding, nullptr, narrow_between_float32},
      {"narrow-float64", Fidelity::approximate, nullptr, narrow_float64},
      {.name = "narrow-int64",
       .fidelity = Fidelity::approximate,
       .op = nullptr,
       .apply = narrow_int64,
       .is_for_targets = true},
  };
}

}  // namespace opfit
