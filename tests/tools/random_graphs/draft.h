#pragma once

#include <array>

#include "ops/builder.h"
#include "support/random.h"

namespace opfit::testing {

enum class DTypes : uint8_t { floats, integers, numbers, booleans, any };

// What an op needs of an operand.
struct Want {
  DTypes dtypes = DTypes::floats;
  int least_rank = 1;
  int most_rank = 4;
  // For a discontinuous op, which would turn the rounding errors of earlier ops into a large difference.
  bool exact = false;
  double low = -kInfinity;  // its domain
  double high = kInfinity;
  int fixed_axis = -1;  // whose size must be known
  int64_t least_size = 1;
};

// A graph that grows op by op, and the ranges that its inputs must lie in.
class Draft {
 public:
  Draft(Random& random, bool is_dynamic, bool is_quantized);

  Random& r;
  Builder b;

  Value take(const Want& want);  // an earlier result, adapted to `want`, or a new input
  Value input(const Type& type, double low = -3, double high = 3);
  Value operand(const Type& type, double low = -3, double high = 3);  // a constant or an input
  Value beside(Value x, double low = -3, double high = 3);            // an operand that broadcasts against x
  Value weights(const Ints& shape, double spread = 1);
  Value indices(const Shape& shape, Dim size, bool wraps);
  int64_t least(Dim size) const;  // over the sizes that the graph is run at
  bool is_quantized() const { return is_quantized_; }

  // Makes `result` available to later ops. `is_exact`: given exact operands, every runtime computes the same bits.
  void offer(Value result, bool is_exact = false);
  void end_with(Value result) { ends_.push_back(result); }  // not for further ops

  Graph finish();
  std::vector<Tensors> samples();  // one set of inputs, or for a dynamic graph two of different sizes

 private:
  struct Result {
    Value value;
    bool is_exact;
    bool is_taken = false;
  };
  struct Input {
    Type type;
    double low, high;
  };
  DType dtype_among(DTypes dtypes);
  Value fresh(const Want& want);
  Value suited(Value x, const Want& want);

  bool is_dynamic_;
  bool is_quantized_;
  bool took_only_exact_ = true;
  std::array<Bindings, 2> sizes_;
  std::vector<Input> inputs_;
  std::vector<Result> results_;
  Values ends_;
};

// Adds one op, with random attributes. May refuse.
struct Maker {
  std::string_view name;
  void (*make)(Draft& d);
  bool suits_quantization = true;
  int weight = 1;  // how much more often it is drawn
};

std::vector<Maker> arithmetic_makers();
std::vector<Maker> movement_makers();
std::vector<Maker> layer_makers();

}  // namespace opfit::testing
