#include "engine/buffers.h"

#include <map>
#include <mutex>

namespace opfit::engine {

class Buffers::Shelf {
 public:
  Tensor take(const Ints& shape, int64_t count) {
    const std::lock_guard lock(mutex_);
    auto found = blocks_.lower_bound(count);
    if (found != blocks_.end() && found->first / 4 <= count) return std::move(blocks_.extract(found).mapped());
    // Frees a block that is a little too small, so that a series of growing sizes does not pile up unused blocks.
    if (found != blocks_.begin() && (--found)->first > count / 2) blocks_.erase(found);
    return Tensor::uninitialized(DType::float32, shape);
  }

  void put_back(const Tensor& block) {
    const std::lock_guard lock(mutex_);
    blocks_.emplace_hint(blocks_.lower_bound(block.count()), block.count(), block);  // reused first, being warm
  }

 private:
  std::mutex mutex_;
  std::multimap<int64_t, Tensor> blocks_;
};

Buffers::Buffers() : shelf_(std::make_shared<Shelf>()) {}

Tensor Buffers::floats(Ints shape) const {
  constexpr int64_t kSmall = 4096;
  const int64_t count = element_count(shape);
  if (count < kSmall) return Tensor::uninitialized(DType::float32, std::move(shape));
  const Tensor block = shelf_->take(shape, count);
  std::shared_ptr<const void> loan(nullptr, [block, home = std::weak_ptr(shelf_)](const void*) {
    if (const std::shared_ptr<Shelf> shelf = home.lock()) shelf->put_back(block);
  });
  return Tensor::view(DType::float32, std::move(shape), block.bytes().first(count * sizeof(float)), std::move(loan));
}

}  // namespace opfit::engine
