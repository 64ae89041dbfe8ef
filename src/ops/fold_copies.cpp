#include "ops/fold_copies.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "ops/fold_budget.h"

namespace opfit {
namespace {

constexpr int64_t kBytesPerWeight = 16 * sizeof(float);  // a chain of folds keeps its steps until the graph is swept

// A weight may be freed, and another take its address, so its size and first bytes are part of its identity.
using Identity = std::tuple<const void*, int64_t, size_t>;

Identity identity_of(const Tensor& weights) {
  const Bytes bytes = weights.bytes();
  const std::string_view start(reinterpret_cast<const char*>(bytes.data()), std::min<size_t>(bytes.size(), 256));
  return {bytes.data(), weights.count(), std::hash<std::string_view>()(start)};
}

class Copies : public std::enable_shared_from_this<Copies> {
 public:
  bool has_room(const Tensors& inputs, int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    int64_t weight_count = weight_count_;
    for (const Tensor& input : inputs) {
      if (input.is_pending() || is_new_weight(input)) weight_count += input.count();
    }
    return bytes_ + bytes <= kMostFoldedGrowthBytes + weight_count * kBytesPerWeight;
  }

  Tensor count(const Tensors& inputs, const Tensor& result) {
    const Bytes bytes = result.bytes();
    const auto shares_elements = [&](const Tensor& x) { return !x.is_pending() && x.bytes().data() == bytes.data(); };
    if (std::ssize(bytes) <= kUncountedBytes || std::ranges::any_of(inputs, shares_elements)) return result;
    add(inputs, bytes);
    const std::shared_ptr<const void> owner(bytes.data(),
                                            [result, self = shared_from_this()](const void*) { self->remove(result); });
    return Tensor::view(result.dtype(), result.shape(), bytes, owner).with_quantization(result.quantization());
  }

 private:
  bool is_new_weight(const Tensor& input) const {
    return !alive_.contains(input.bytes().data()) && !weights_.contains(identity_of(input));
  }

  void add(const Tensors& inputs, Bytes copy) {
    const std::scoped_lock lock(mutex_);
    for (const Tensor& input : inputs) {
      if (input.is_pending() || !is_new_weight(input)) continue;
      weights_.insert(identity_of(input));
      weight_count_ += input.count();
    }
    alive_.insert(copy.data());
    bytes_ += std::ssize(copy);
  }

  void remove(const Tensor& copy) {
    const std::scoped_lock lock(mutex_);
    alive_.erase(alive_.find(copy.bytes().data()));
    bytes_ -= copy.byte_count();
    if (!alive_.empty()) return;
    weights_.clear();
    weight_count_ = 0;
  }

  std::mutex mutex_;  // a constant may be read, or die, on another thread
  std::multiset<const void*> alive_;
  int64_t bytes_ = 0;
  std::set<Identity> weights_;
  int64_t weight_count_ = 0;
};

// One for each thread, so that conversions which run side by side do not change each other's results.
const std::shared_ptr<Copies>& copies() {
  thread_local const auto own = std::make_shared<Copies>();
  return own;
}

}  // namespace

bool has_room_for_copy(const Tensors& inputs, const Type& result) {
  if (!result.is_static()) return true;
  const int64_t bytes = result.count().value() * byte_size(result.dtype);
  return bytes <= kUncountedBytes || copies()->has_room(inputs, bytes);
}

Tensor counted_copy(const Tensors& inputs, const Tensor& result) { return copies()->count(inputs, result); }

Tensor deferred_copy(const Tensors& inputs, const Type& result, std::function<Tensor()> compute,
                     const Tensor& extremes) {
  return Tensor::deferred(
      result, [inputs, compute = std::move(compute), books = copies()] { return books->count(inputs, compute()); },
      extremes);
}

}  // namespace opfit
