#pragma once

#include <map>
#include <set>

#include "graph/coverage.h"
#include "target/limit.h"

namespace opfit {

constexpr int kProfileVersion = 2;  // the newest that is read; see AxisNaming for version 1

// The names of kernels that a runtime lacks, and of its bugs, for which lowering has a workaround.
using Gaps = std::set<std::string, std::less<>>;

// What becomes of a layer that the target refuses.
enum class Fallback : uint8_t {
  none,         // the model does not run
  cpu,          // that layer runs on the CPU
  one_segment,  // it and all that follows from it run on the CPU, unless it comes before the accelerator's part
};

// The target's quantization scheme.
struct QuantizationNeeds {
  Coverage coverage = Coverage::all;
  DType activations = DType::int8;  // the type of 8-bit activations
  bool required = false;            // float layers do not run on it
  bool per_channel_conv = true;
  bool per_channel_dense = true;
  bool block_zero_points = true;  // its fast kernels for block-quantized weights take zero points
  bool int16 = true;
  bool uint16 = false;              // its 16-bit activations are stored as unsigned
  bool saturates = false;           // its 8-bit kernels may add products in 16 bits, as x86 CPUs without VNNI do
  bool mixed_readers = true;        // one DequantizeLinear may feed both float and integer layers
  DType boundary = DType::unknown;  // the type that inputs and outputs should have; unknown: as the source's
};

// What a vendor's compiler works out ahead of time. The layers that it folds never reach the device.
struct Folding {
  bool constants = false;  // layers that read only constants
  bool shapes = false;     // the shapes of tensors whose sizes are fixed
  bool defaults = false;   // an input that has a default value counts as that constant
};

// A chain of layers that a vendor's compiler replaces by one. Each step gives the ops that it may be, and their limits.
struct Fusion {
  std::string name;
  std::vector<std::map<std::string, std::vector<Limit>, std::less<>>> steps;
};

// A target, as data: the format that it takes, its legal ops in that format's names, and how to quantize for it.
struct Profile {
  std::string name;
  std::string description;
  Dialect format = Dialect::core;
  int opset = 0;         // the newest that it takes, and the one to write; 0: any
  std::string runtime;   // what verifies a result; empty: the format's own
  std::string compiler;  // the vendor's, which is one of the runtimes; may be empty
  std::string chip;      // what that compiler builds for, in its own words; empty: its default
  Fallback fallback = Fallback::none;
  QuantizationNeeds quantization;
  std::optional<Gaps> gaps;  // as in LowerOptions
  Evidence evidence;         // for an op that is not listed

  std::string memory_planner;  // one of the format's, which tells how much RAM a model needs there; may be empty

  bool infers_types = false;      // from version 2 on, limits also see the types that a file leaves out
  bool computes_in_half = false;  // it runs float32 layers in float16
  Folding folding;
  std::vector<Fusion> fusions;
  bool takes_other_ops = false;
  std::vector<Limit> every_op;
  std::map<std::string, std::vector<Limit>, std::less<>> ops;
  // For sources in other formats: limits on the layers that the vendor's own converter turns into illegal ones.
  std::vector<Profile> imports;
};

Strings built_in_profiles();

// Takes a built-in name or the path of a YAML file. BadInput names the line and the cause. A target that takes several
// formats is given in `preferred`, if that is one of them. `runtimes` are the names that its `runtime` may be.
Profile load_profile(const std::string& name_or_path, const Strings& runtimes, Dialect preferred = Dialect::core);

// The target where none is named: the built-in profile that has the format's id or, lacking that, one without limits.
const Profile& plain_profile(Dialect format);

}  // namespace opfit
