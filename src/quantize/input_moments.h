#pragma once

#include "graph/attributes.h"
#include "graph/node.h"
#include "quantize/error_feedback.h"

namespace opfit {

// The second moments of the inputs of a channels-last Conv or a MatMul. A row holds the inputs that one output value is
// computed from, in the order of its weights. Only the moments within blocks of a row are kept, so time and memory
// grow in proportion to its length.
class InputMoments {
 public:
  static constexpr int64_t kBlock = 256;

  explicit InputMoments(const Node& layer, int64_t block = kBlock);

  // At most `most` rows of an input for each group of channels, as [group, row, length]. `seed` chooses which.
  Floats rows_of(const Tensor& input, int64_t most, uint64_t seed) const;
  void add(const Floats& rows);
  void add(const std::vector<Floats>& batches);  // quicker than one by one, since the moments are read only once

  std::vector<ErrorFeedback> feedback(int64_t group) const;  // one for each block
  Floats mean_squares() const;                               // of each input, as [group, length]

 private:
  // For each of the rows and each tap, where its channels start in the input; -1 in the padding.
  Ints offsets_in(const Tensor& input, int64_t most, uint64_t seed) const;

  const Node* layer_;
  int64_t block_;
  int64_t groups_ = 1;
  int64_t taps_ = 1;
  int64_t width_;  // the input channels of one group
  double rows_ = 0;
  std::vector<Floats> blocks_;  // those of the first group, then of the second, and so on
};

using LayerMoments = std::unordered_map<const Node*, InputMoments>;

}  // namespace opfit
