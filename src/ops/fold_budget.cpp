#include "ops/fold_budget.h"

#include <mutex>
#include <unordered_map>

namespace opfit {
namespace {

struct Ledger {
  std::mutex mutex;  // a constant may be freed on another thread
  std::unordered_map<const void*, int64_t> growth_of_elements;
  int64_t total = 0;
};

// One for each thread, so that conversions which run in parallel do not change each other's results.
const std::shared_ptr<Ledger>& ledger() {
  thread_local const auto own = std::make_shared<Ledger>();
  return own;
}

int64_t growth_of(const Tensor& tensor) {
  if (tensor.is_pending()) return 0;
  const std::scoped_lock lock(ledger()->mutex);
  const auto found = ledger()->growth_of_elements.find(tensor.bytes().data());
  return found == ledger()->growth_of_elements.end() ? 0 : found->second;
}

}  // namespace

int64_t folded_growth(const Tensors& inputs, const Type& result) {
  if (!result.is_static()) return 0;
  int64_t count = result.count().value();
  for (const Tensor& input : inputs) {
    if (count <= 0) break;
    count -= input.count() - growth_of(input) / byte_size(input.dtype());
  }
  const int64_t growth = count * byte_size(result.dtype);
  return growth > kUncountedBytes ? growth : 0;
}

bool can_afford(int64_t growth) {
  const std::scoped_lock lock(ledger()->mutex);
  return ledger()->total + growth <= kMostFoldedGrowthBytes;
}

Tensor charged(const Tensor& result, int64_t growth) {
  if (growth == 0 || growth_of(result) > 0) return result;  // a reshaped constant is counted already
  const Bytes bytes = result.bytes();
  const std::shared_ptr<const void> owner(bytes.data(), [result, growth, books = ledger()](const void* elements) {
    const std::scoped_lock lock(books->mutex);
    books->growth_of_elements.erase(elements);
    books->total -= growth;
  });
  const Tensor counted = Tensor::view(result.dtype(), result.shape(), bytes, owner);
  const std::scoped_lock lock(ledger()->mutex);
  ledger()->growth_of_elements[bytes.data()] = growth;
  ledger()->total += growth;
  return counted.with_quantization(result.quantization());
}

}  // namespace opfit
