#pragma once

#include "graph/op.h"

// Every op here keeps its input's rank. Axes are sorted and not negative.
namespace opfit {

enum class ReduceFn : uint8_t { sum, mean, prod, min, max, any, all };
std::string to_string(ReduceFn fn);

struct Reduce {
  static const OpInfo info;
  ReduceFn fn = ReduceFn::sum;
  Ints axes;  // not empty

  Type infer(const Types& in) const;
  Reduce permuted(const Perm& p) const { return {fn, p.positions_of(axes)}; }
  Tensor run(const Tensors& in, const Type& out) const;
};

// The first index of the largest or smallest value.
struct ArgReduce {
  static const OpInfo info;
  int axis = 0;
  bool largest = true;
  DType index = DType::int64;

  Type infer(const Types& in) const;
  ArgReduce permuted(const Perm& p) const { return {p.position_of(axis), largest, index}; }
  Tensor run(const Tensors& in, const Type& out) const;
};

struct CumSum {
  static const OpInfo info;
  int axis = 0;
  bool exclusive = false;
  bool reverse = false;

  Type infer(const Types& in) const;
  CumSum permuted(const Perm& p) const { return {p.position_of(axis), exclusive, reverse}; }
  Tensor run(const Tensors& in, const Type& out) const;
};

// The softmax, or log-softmax, of beta * x along one axis.
struct Softmax {
  static const OpInfo info;
  int axis = 0;
  bool log = false;
  float beta = 1;

  Type infer(const Types& in) const;
  Softmax permuted(const Perm& p) const { return {p.position_of(axis), log, beta}; }
  Tensor run(const Tensors& in, const Type& out) const;
};

enum class Norm : uint8_t {
  standard,  // (x - mean) / sqrt(variance + epsilon): layer, instance and group norm, without their scale and bias
  l2,        // x / sqrt(max(sum of squares, epsilon))
};
std::string to_string(Norm norm);

struct Normalize {
  static const OpInfo info;
  Ints axes;
  float epsilon = 1e-5F;
  Norm norm = Norm::standard;

  Type infer(const Types& in) const;
  Normalize permuted(const Perm& p) const { return {p.positions_of(axes), epsilon, norm}; }
  Tensor run(const Tensors& in, const Type& out) const;
};

}  // namespace opfit
