#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace opfit {

// Error-compensated rounding, as in GPTQ. Where a layer's inputs are correlated, the rounding error of one weight can
// be partly cancelled by adjusting the weights that are not yet rounded.
class ErrorFeedback {
 public:
  // `moments` is the symmetric [size, size] matrix of the sums of x[i] * x[j] over `rows` rows of input.
  ErrorFeedback(std::span<const float> moments, int64_t size, double rows);

  int64_t size() const { return std::ssize(order_); }

  // Rounds one output's `size` weights, those with the strongest inputs first. `nearest(index, wanted)` returns the
  // value that is stored for a weight that should now be `wanted`.
  template <class Nearest>
  void round(std::span<const float> weights, Nearest nearest) const {
    std::vector<float> moves(order_.size());
    for (size_t turn = 0; turn < order_.size(); ++turn) {
      const int64_t index = order_[turn];
      pass_on(turn, weights[index] - nearest(index, weights[index] + moves[turn]), moves.data());
    }
  }

 private:
  void pass_on(size_t turn, float error, float* moves) const;

  std::vector<int64_t> order_;
  std::vector<float> shares_;  // [turn, later turn]: how much of one weight's error a later weight makes up for
};

}  // namespace opfit
