#pragma once

#include "opfit/common.h"

namespace opfit {

// A layer as a vendor's compiler lists it, which may be after fusing several of the file's.
struct CompiledLayer {
  std::string name;
  std::string op;
  std::string reason;  // the vendor's own words for leaving it on the CPU, if it gives any
  int64_t cycles = 0;  // the vendor's estimate; 0 where it gives none
};

// What a vendor's compiler made of a file.
struct Compilation {
  std::string compiler;     // its name for `opfit install` and --on
  std::string description;  // with its version
  std::string chip;
  std::string failure;  // why it refused the file, crashed or hung; empty if it compiled
  std::vector<CompiledLayer> on_npu;
  std::vector<CompiledLayer> on_cpu;
  int64_t npu_parts = 0;                // each is a trip from the CPU to the NPU and back
  std::optional<int64_t> cycles;        // of the NPU alone, for one run
  std::vector<NameCount> memory_bytes;  // by the vendor's kinds of memory
  std::optional<int64_t> ram_bytes;     // the part of that which a run needs besides the weights
  std::vector<std::string> notes;
};

}  // namespace opfit
