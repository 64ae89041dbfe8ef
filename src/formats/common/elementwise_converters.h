#pragma once

#include "ops/builder.h"

// Op converters for nodes that are one core function of their inputs, with no attributes to read.
namespace opfit {

template <UnaryFn Fn>
Outcome import_unary(Builder& b, const Node& n) {
  return b.unary(Fn, n.input(0));
}

template <BinaryFn Fn>
Outcome import_binary(Builder& b, const Node& n) {
  return b.binary(Fn, n.input(0), n.input(1));
}

// For a comparison that core ops have only the other way round: a > b is b < a.
template <BinaryFn Fn>
Outcome import_swapped(Builder& b, const Node& n) {
  return b.binary(Fn, n.input(1), n.input(0));
}

}  // namespace opfit
