#pragma once

#include "ops/builder.h"

// The folders that Builder::add tries before it adds a node. Each returns nullopt if it does not apply.
namespace opfit {

constexpr int64_t kMostSymbolicElements = 64;

std::optional<Values> fold_constants(Builder& b, const Op& op, const Values& inputs, const Types& outputs);
std::optional<Value> fold_sizes(Builder& b, const Op& op, const Values& inputs, const Type& output);
std::optional<Value> skip_or_merge(Builder& b, const Op& op, const Values& inputs, const Type& output);

}  // namespace opfit
