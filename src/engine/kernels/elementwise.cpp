#include <algorithm>
#include <cstring>

#include "engine/simd.h"
#include "engine/tuned.h"
#include "ops/loops.h"
#include "ops/movement.h"

namespace opfit::engine {
namespace {

constexpr int64_t kPiece = int64_t{1} << 15;
constexpr int64_t kLongRow = 512;

Tensors mapped(const Call& call, const std::function<void(const float* x, float* y, int64_t count)>& map) {
  Tensor result = call.allocate(call.shape);
  const float* x = call.floats(0);
  float* y = result.writable<float>().data();
  call.workspace.threads.for_each(result.count(), kPiece,
                                  [&](int64_t first, int64_t end) { map(x + first, y + first, end - first); });
  return {result};
}

// The second operand has one value for each of a few channels. It is repeated, since short rows are slow.
Tensors zipped_with_channels(const Call& call, Simd::Zip zip) {
  const std::span<const float> channels = call.in[1].values<float>();
  Floats line;
  while (std::ssize(line) < kLongRow) line.insert(line.end(), channels.begin(), channels.end());
  const int64_t length = std::ssize(line);
  Tensor result = call.allocate(call.shape);
  const float* x = call.floats(0);
  float* y = result.writable<float>().data();
  call.workspace.threads.for_each(result.count(), kPiece / length * length, [&](int64_t first, int64_t end) {
    for (; first < end; first += length)
      zip({x + first, 1}, {line.data(), 1}, y + first, std::min(length, end - first));
  });
  return {result};
}

Tensors zipped(const Call& call, Simd::Zip zip) {
  if (const Tensor& second = call.in[1]; call.in[0].shape() == call.shape && call.in[0].count() > 4 * kLongRow &&
                                         second.count() > 1 && second.count() < kLongRow &&
                                         second.shape().back() == second.count()) {
    return zipped_with_channels(call, zip);
  }
  Tensor result = call.allocate(call.shape);
  const float* a = call.floats(0);
  const float* b = call.floats(1);
  float* y = result.writable<float>().data();
  const loops::Rows all_rows = loops::Rows::broadcasting(call.shape, call.in);
  call.workspace.threads.for_each(result.count(), kPiece, [&](int64_t first, int64_t end) {
    loops::Rows rows = all_rows;
    rows.seek(first / rows.length());
    for (int64_t skipped = first % rows.length(); first < end; rows.next(), skipped = 0) {
      const int64_t count = std::min(rows.length() - skipped, end - first);
      zip({a + rows.offset(0) + skipped * rows.step(0), rows.step(0)},
          {b + rows.offset(1) + skipped * rows.step(1), rows.step(1)}, y + first, count);
      first += count;
    }
  });
  return {result};
}

// Pow with an exponent of 2 or 3, which is common in decomposed normalisations and GELU.
Kernel small_power(const Tensor& exponent) {
  if (!exponent || exponent.count() != 1 || (exponent.item() != 2 && exponent.item() != 3)) return {};
  return [is_cube = exponent.item() == 3, times = simd().binary(BinaryFn::mul)](const Call& call) {
    return mapped(call, [&](const float* x, float* y, int64_t count) {
      times({x, 1}, {x, 1}, y, count);
      if (is_cube) times({y, 1}, {x, 1}, y, count);
    });
  };
}

// Writes the result in one sequential pass; the reference kernel makes one pass for each input.
Tensors concatenated(const Call& call) {
  Tensor result = call.allocate(call.shape);
  const int64_t outer = loops::count_between(call.shape, 0, call.op.as<Concat>()->axis);
  const int64_t pitch = result.byte_count() / outer;
  std::vector<Bytes> parts;
  for (const Tensor& part : call.in) parts.push_back(part.bytes().first(part.byte_count() / outer));
  std::byte* y = result.writable_bytes().data();
  call.workspace.threads.for_each(outer, grain_for(pitch / 16), [&](int64_t first, int64_t end) {
    std::byte* to = y + first * pitch;
    for (int64_t block = first; block < end; ++block) {
      for (const Bytes part : parts) {
        std::memcpy(to, part.data() + block * part.size(), part.size());
        to += part.size();
      }
    }
  });
  return {result};
}

}  // namespace

Kernel elementwise_kernel(const Node& node, const Tensors& constants) {
  if (node.as<Concat>() != nullptr) return concatenated;
  if (const Clip* op = node.as<Clip>()) {
    return
        [low = static_cast<float>(op->low), high = static_cast<float>(op->high), clip = simd().clip](const Call& call) {
          return mapped(call, [&](const float* x, float* y, int64_t count) { clip(x, y, count, low, high); });
        };
  }
  if (const Unary* op = node.as<Unary>(); op != nullptr && simd().unary(op->fn) != nullptr) {
    return [op = *op, map = simd().unary(op->fn)](const Call& call) {
      return mapped(call, [&](const float* x, float* y, int64_t count) { map(op, x, y, count); });
    };
  }
  if (const Binary* op = node.as<Binary>()) {
    if (op->fn == BinaryFn::pow) return small_power(constants[1]);
    if (const Simd::Zip zip = simd().binary(op->fn)) return [zip](const Call& call) { return zipped(call, zip); };
  }
  return {};
}

}  // namespace opfit::engine
