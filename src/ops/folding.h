#pragma once

#include "ops/builder.h"

// The steps that Builder::add takes before it adds a node.
namespace opfit {

constexpr int64_t kMostSymbolicElements = 64;

Types infer_outputs(const Op& op, const Values& inputs, const Encoding& result);

// These return nullopt if the op does not fold.
std::optional<Values> fold(Builder& b, const Op& op, const Values& inputs, const Types& outputs);
std::optional<Value> fold_sizes(Builder& b, const Op& op, const Values& inputs, const Type& output);  // part of that

// As Tensor::converted, but large weights are converted only when first read, which a dry run may never do.
Tensor converted_later(const Tensor& weights, const Encoding& encoding);

// While one lives, its thread also puts off the folds of weights that are put off themselves. That suits a search,
// which drops most of what it builds. Elsewhere such chains could grow without bound, and reading one would overflow
// the stack.
class PatientFolding {
 public:
  PatientFolding();
  ~PatientFolding();
  PatientFolding(const PatientFolding&) = delete;
  PatientFolding& operator=(const PatientFolding&) = delete;
};

bool may_fold(const Node& node);  // false where fold() is sure not to apply; much faster than trying it

}  // namespace opfit
