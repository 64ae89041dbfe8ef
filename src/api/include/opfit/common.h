#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "opfit/error.h"

// What several commands take or give. Options are written as on the command line.
namespace opfit {

std::string version();

struct Array {
  std::string name;
  std::string type;  // as NumPy names it
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;  // stored values, row-major
};

// Each sample has an array for each input, by its name, or a single array.
using SampleList = std::vector<std::vector<Array>>;
// An Array is read as a .npy file would be: as one sample, or a stack of them. A SampleList is read as a folder.
using DataInMemory = std::variant<Array, SampleList>;

struct DataOptions {
  std::vector<std::string> sources;  // "PATH" or "NAME=PATH"; none: seeded inputs
  std::vector<std::string> prepare;  // "STEPS" or "NAME=STEPS": how a picture becomes a tensor
  // A PATH that is a key here stands for these arrays, and for no file. That holds for calibration's sources too.
  std::map<std::string, std::shared_ptr<const DataInMemory>> arrays;
  std::string tokenizer;  // a tokenizer.json or its folder, for data that is text; empty: the one beside the model
  std::string encoder;    // for a decoder: a model that gets the data, and whose outputs the decoder attends to
};

// Where the vendors' runtimes run.
struct HostOptions {
  std::string via;                // a command that runs its arguments on another machine, such as "ssh pi"
  std::optional<double> timeout;  // seconds, for each load and each run
};

struct PortInfo {
  std::string name;
  std::string type;                 // as NumPy names it
  bool ranked = true;               // false where the file gives no shape
  std::vector<int64_t> shape;       // -1 for a dynamic size
  std::vector<std::string> labels;  // for each size, its number or its name
  std::vector<float> scales;        // empty unless quantized
  std::vector<int64_t> zero_points;
};

struct NameCount {
  std::string name;
  int64_t count = 0;
};

// A model as its file has it.
struct ModelInfo {
  std::string path;
  std::string format;  // "ONNX", "TFLite", "OpenVINO IR"
  std::vector<PortInfo> inputs;
  std::vector<PortInfo> outputs;
  int64_t layers = 0;  // in subgraphs too
  int64_t transposes = 0;
  std::vector<NameCount> ops;           // the most frequent first
  std::vector<NameCount> weight_bytes;  // by element type, the largest first
  int64_t parameters = 0;
  int64_t quantized_layers = 0;
};

}  // namespace opfit
