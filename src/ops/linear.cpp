#include "ops/linear.h"

#include <array>

#include "ops/define.h"
#include "ops/rules.h"

namespace opfit {

using namespace rules;

const OpInfo MatMul::info = define<MatMul>({.name = "MatMul", .min_inputs = 2, .max_inputs = 3});
const OpInfo Recurrent::info = define<Recurrent>({.name = "Recurrent", .min_inputs = 6, .max_inputs = 7});

std::string to_string(Cell cell) { return std::array{"rnn", "gru", "lstm"}.at(static_cast<size_t>(cell)); }

int gate_count(Cell cell) { return std::array{1, 3, 4}.at(static_cast<size_t>(cell)); }

Type MatMul::infer(const Types& in) const {
  const Type& a = in[0];
  const Type& b = in[1];
  require_number(a);
  for (const Type& other : in) require_same_dtype(a, other);
  require(a.rank() >= 2 && (b.rank() == 2 || b.rank() == a.rank()),
          "the inputs are {} and {}, but must be matrices, the second of rank 2 or of the first one's rank", a, b);
  require(may_equal(a.dim(transpose_a ? -2 : -1), b.dim(transpose_b ? -1 : -2)), "the inner sizes of {} and {} differ",
          a, b);
  Shape shape = part_of(a.shape, 0, a.rank() - 2);
  for (int axis = 0; axis < b.rank() - 2; ++axis) shape[axis] = broadcast(shape[axis], b.shape[axis]);
  const Dim columns = b.dim(transpose_b ? -2 : -1);
  if (in.size() > 2) require_shape(in[2], {columns}, "the bias");
  return {a.dtype, joined(shape, {a.dim(transpose_a ? -1 : -2), columns})};
}

Types Recurrent::infer(const Types& in) const {
  const size_t states = cell == Cell::lstm ? 2 : 1;
  require(in.size() == 5 + states, "a {} takes {} inputs, not {}", cell, 5 + states, in.size());
  const Type& x = in[0];
  require_float(x);
  for (const Type& other : in) require_same_dtype(x, other);
  require_rank(x, 3, "the input");
  require_rank(in[2], 2, "the recurrent weight tensor");
  const Dim hidden = in[2].shape[1];
  const Dim gates = hidden * gate_count(cell);
  require_shape(in[1], {gates, x.shape[2]}, "the input weight tensor");
  require_shape(in[2], {gates, hidden}, "the recurrent weight tensor");
  for (const size_t i : {3, 4}) require_shape(in[i], {gates}, "a bias");

  const Type state{x.dtype, {x.shape[1], hidden}};
  Types out{{x.dtype, {x.shape[0], x.shape[1], hidden}}};
  for (size_t i = 5; i < in.size(); ++i) {
    require_shape(in[i], state.shape, "an initial state");
    out.push_back(state);
  }
  return out;
}

}  // namespace opfit
