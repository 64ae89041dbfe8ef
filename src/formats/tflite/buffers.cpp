#include "formats/tflite/buffers.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "formats/tflite/schema.h"

namespace opfit::tflite {
namespace {

constexpr int64_t kAlignment = TableWriter::kAlignment;
constexpr int64_t kLengthSize = sizeof(uint32_t);
constexpr int64_t kReach = (int64_t{1} << 31) - (int64_t{1} << 28);  // leaves room for the graph itself

// A deferred tensor is not computed just to be compared.
size_t hash_of(const Tensor& tensor) {
  constexpr size_t kHashed = 4096;
  if (tensor.is_pending()) return tensor.byte_count();
  const Bytes bytes = tensor.bytes();
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), std::min(bytes.size(), kHashed)});
}

bool have_same_bytes(const Tensor& a, const Tensor& b) {
  if (a.byte_count() != b.byte_count()) return false;
  if (a.shares_elements_with(b)) return true;
  return !a.is_pending() && !b.is_pending() && std::memcmp(a.bytes().data(), b.bytes().data(), a.byte_count()) == 0;
}

}  // namespace

bool Buffers::Entry::is_in_reach() const { return place + contents.byte_count() <= kReach; }

int64_t Buffers::add(const Tensor& contents) {
  if (contents.byte_count() == 0) return 0;
  const size_t hash = hash_of(contents);
  for (auto [twin, last] = by_hash_.equal_range(hash); twin != last; ++twin) {
    if (have_same_bytes(entries_[twin->second - 1].contents, contents)) return twin->second;
  }
  const int64_t place = (end_ + kLengthSize + kAlignment - 1) / kAlignment * kAlignment;
  entries_.push_back({contents, place});
  end_ = place + contents.byte_count();
  by_hash_.emplace(hash, std::ssize(entries_));
  return std::ssize(entries_);
}

bool Buffers::has_positions() const { return end_ > kReach; }

Reference Buffers::describe(TableWriter& tables, int64_t start) const {
  std::vector<Reference> all{tables.table({})};
  for (const Entry& entry : entries_) {
    all.push_back(entry.is_in_reach()
                      ? tables.table({Slot::beyond(field::buffer::data, entry.place - kLengthSize)})
                      : tables.table({{field::buffer::offset, Slot::Form::int64, start + entry.place},
                                      {field::buffer::size, Slot::Form::int64, entry.contents.byte_count()}}));
  }
  return tables.tables(all);
}

void Buffers::write(Sink& sink) const {
  constexpr std::array<std::byte, kAlignment> kZeros{};
  const uint64_t start = sink.position();
  for (const Entry& entry : entries_) {
    sink.write(Bytes(kZeros).first(start + entry.place - kLengthSize - sink.position()));
    const auto length = static_cast<uint32_t>(entry.contents.byte_count());
    sink.write(std::as_bytes(std::span(&length, 1)));
    entry.contents.write_to(sink);
  }
  sink.align(kAlignment);  // kernels may read a little past the last element
  sink.write(Bytes(kZeros));
}

}  // namespace opfit::tflite
