#include "quantize/fragile.h"

#include <algorithm>

#include "passes/finiteness.h"
#include "passes/match.h"
#include "quantize/calibrate.h"
#include "quantize/plan.h"

namespace opfit {
namespace {

// A guard such as max(x, 1e-4) or x + 1e-6 before a division. Rounding its result would bring back the zero.
bool guards_a_pole(const Node& n) {
  const auto* op = n.as<Binary>();
  const bool has_constant = std::any_of(n.inputs.begin(), n.inputs.end(), is_weights);
  if (!n.as<Clip>() && !(op && has_constant && (op->fn == BinaryFn::add || op->fn == BinaryFn::max))) return false;
  const Value result = n.output();
  return std::any_of(result.users().begin(), result.users().end(), [&](const Node* user) {
    if (const auto* unary = user->as<Unary>()) return unary->fn == UnaryFn::sqrt || unary->fn == UnaryFn::log;
    const auto* binary = user->as<Binary>();
    return binary && ((binary->fn == BinaryFn::div && user->input(1) == result) || binary->fn == BinaryFn::pow);
  });
}

bool is_whole(Value x) {
  return unary_node(x, UnaryFn::floor) || unary_node(x, UnaryFn::ceil) || unary_node(x, UnaryFn::round);
}

bool needs_exact_inputs(const Node& n) {
  const auto* cast = n.as<Cast>();
  return (cast && is_integer(cast->to)) || binary_node(n.output(), BinaryFn::equal) || is_whole(n.output()) ||
         std::any_of(n.inputs.begin(), n.inputs.end(), is_whole);
}

// Float arithmetic that computes positions or indices. Index 5, quantized to 4.98, would pick element 4.
std::unordered_set<const Node*> position_arithmetic(const std::vector<Node*>& nodes) {
  constexpr int kReach = 12;
  std::unordered_map<const Node*, int> reach;
  std::unordered_set<const Node*> found;
  for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
    const Node& n = **next;
    const bool moves = n.is_core() && n.op.traits().category == OpCategory::movement;
    if (!moves && !n.as<Cast>() && !n.as<Binary>() && !n.as<Unary>() && !n.as<Clip>()) continue;
    const int left = needs_exact_inputs(n) ? kReach : reach[&n];
    if (left == 0) continue;
    found.insert(&n);
    for (const Value x : n.inputs) {
      if (x.is_float() && x.producer()) reach[x.producer()] = std::max(reach[x.producer()], left - 1);
    }
  }
  return found;
}

// Nodes that depend only on sizes and constants, such as position encodings or a Fourier basis. Their ranges hold only
// for the sizes that calibration saw.
std::unordered_set<const Node*> made_from_sizes(const std::vector<Node*>& nodes) {
  std::unordered_set<const Node*> found;
  const auto is_free_of_data = [&](Value x) { return !x || is_weights(x) || found.contains(x.producer()); };
  for (const Node* node : nodes) {
    if (std::ranges::all_of(node->inputs, is_free_of_data)) found.insert(node);
  }
  return found;
}

// Whether a node has a value that was always zero in calibration, so that its true range is unknown. Examples are the
// mask of sentences that had no padding, and state that was never carried over.
bool touches_only_zeros(const Node& n, const Observations& seen) {
  const auto was_zero = [&](Value x) { return is_activation(x) && seen.at(x).low == 0 && seen.at(x).high == 0; };
  return std::any_of(n.outputs.begin(), n.outputs.end(), was_zero) ||
         (!passes_values(n) && std::any_of(n.inputs.begin(), n.inputs.end(), was_zero));
}

}  // namespace

std::unordered_set<const Node*> fragile_layers(const std::vector<Node*>& nodes, const Observations& seen,
                                               const Scheme& scheme) {
  std::unordered_set<const Node*> found = position_arithmetic(nodes);
  found.merge(made_from_sizes(nodes));
  for (const Node* node : nodes) {
    if (node->is_core() && (guards_a_pole(*node) || (scheme.float_allowed && touches_only_zeros(*node, seen))))
      found.insert(node);
    // An integer softmax never gives the NaN that marks a wholly masked row.
    if (const Node* softmax = softmax_guarded_by(*node)) found.insert(softmax);
  }
  return found;
}

}  // namespace opfit
