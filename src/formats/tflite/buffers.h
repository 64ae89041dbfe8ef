#pragma once

#include <map>

#include "formats/tflite/table_writer.h"
#include "support/platform/file.h"

namespace opfit::tflite {

// The weights of a file that is being written. They are streamed out after the FlatBuffer, which points to them, so
// that they are never all in memory at once. Those beyond the reach of its 32-bit offsets are referred to by file
// position.
class Buffers {
 public:
  // A deferred tensor is computed just to be compared only with `compares_deferred`. Entry points need that, since each
  // rearranges the same weights for itself.
  explicit Buffers(bool compares_deferred) : compares_deferred_(compares_deferred) {}

  int64_t add(const Tensor& contents);  // its index; equal contents share one, and 0 is the empty buffer

  // Writes the buffer tables. `start` is the file position of the weights; it affects stored positions, but not the
  // tables' size.
  Reference describe(TableWriter& tables, int64_t start) const;
  bool has_positions() const;
  void write(Sink& sink) const;

 private:
  struct Entry {
    Tensor contents;
    int64_t place = 0;  // offset of the data from `start`; the length field precedes it

    bool is_in_reach() const;
  };

  bool compares_deferred_;
  std::vector<Entry> entries_;
  std::multimap<size_t, int64_t> by_hash_;
  int64_t end_ = 0;
};

}  // namespace opfit::tflite
