#pragma once

#include <map>

#include "formats/tflite/table_writer.h"
#include "support/platform/file.h"

namespace opfit::tflite {

// The weights of a file that is being written. They follow the FlatBuffer, which points to them, so that they are
// never all in memory. Those beyond the reach of its 32-bit offsets are given by their position in the file.
class Buffers {
 public:
  int64_t add(const Tensor& contents);  // its index; equal contents share one, and 0 is the empty buffer

  // `start` is where they will begin in the file. Only the values of positions depend on it, not the table's size.
  Reference describe(TableWriter& tables, int64_t start) const;
  bool has_positions() const;
  void write(Sink& sink) const;

 private:
  struct Entry {
    Tensor contents;
    int64_t place = 0;  // of the first byte, from `start`; its length stands just before

    bool is_in_reach() const;
  };

  std::vector<Entry> entries_;
  std::multimap<size_t, int64_t> by_hash_;
  int64_t end_ = 0;
};

}  // namespace opfit::tflite
