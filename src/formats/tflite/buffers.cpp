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

size_t hash_of(Bytes bytes) {
  constexpr size_t kHashed = 4096;
  return std::hash<std::string_view>()(as_text(bytes).substr(0, kHashed));
}

bool has_bytes(const Tensor& tensor, Bytes bytes) {
  if (tensor.byte_count() != std::ssize(bytes)) return false;
  bool is_same = false;
  tensor.stream([&](Bytes own) {
    is_same = own.data() == bytes.data() || std::memcmp(own.data(), bytes.data(), bytes.size()) == 0;
  });
  return is_same;
}

}  // namespace

bool Buffers::Entry::is_in_reach() const { return place + contents.byte_count() <= kReach; }

int64_t Buffers::add(const Tensor& contents) {
  if (contents.byte_count() == 0) return 0;
  size_t hash = contents.byte_count();
  int64_t twin = 0;
  const auto find_twin = [&](const auto& is_twin) {
    for (auto [other, last] = by_hash_.equal_range(hash); other != last && twin == 0; ++other) {
      if (is_twin(entries_[other->second - 1].contents)) twin = other->second;
    }
  };
  if (contents.is_pending() && !compares_deferred_) {
    find_twin([&](const Tensor& other) { return other.shares_elements_with(contents); });
  } else {
    contents.stream([&](Bytes bytes) {
      hash = hash_of(bytes);
      find_twin([&](const Tensor& other) { return has_bytes(other, bytes); });
    });
  }
  if (twin != 0) return twin;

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
