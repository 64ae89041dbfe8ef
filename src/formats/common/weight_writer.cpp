#include "formats/common/weight_writer.h"

#include <algorithm>

namespace opfit {
namespace {

// Hashes only a few stretches, since reading all of a large model's weights twice takes as long as copying them.
size_t hash_of(std::string_view bytes) {
  constexpr size_t kStretch = 1024;
  constexpr size_t kStretches = 4;
  size_t hash = bytes.size();
  for (size_t start = 0; start < bytes.size(); start += std::max(kStretch, bytes.size() / kStretches))
    hash = hash * 31 + std::hash<std::string_view>()(bytes.substr(start, kStretch));
  return hash;
}

}  // namespace

WeightWriter::Place WeightWriter::write(const Tensor& tensor, uint64_t alignment) {
  std::optional<Place> place;
  tensor.stream([&](Bytes bytes) {
    const size_t hash = hash_of(as_text(bytes));
    for (auto [entry, end] = written_.equal_range(hash); entry != end; ++entry) {
      const Place known = entry->second.second;
      if (known.offset % alignment != 0 || (place && place->offset < known.offset)) continue;
      entry->second.first.stream([&](Bytes other) {
        if (as_text(other) == as_text(bytes)) place = known;
      });
    }
    if (place) return;
    sink_.align(alignment);
    place = {sink_.position(), bytes.size()};
    sink_.write(bytes);
    written_.emplace(hash, std::pair(tensor, *place));
  });
  return place.value();
}

}  // namespace opfit
