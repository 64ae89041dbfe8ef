#pragma once

#include "opfit/common.h"

namespace opfit {

// How two runs are held against each other, in `compare` and in `convert`.
struct VerifyOptions {
  std::string on;       // the runtime under test, as users deploy it; empty: the file's own, or else the built-in one
  std::string against;  // the reference's runtime, with optimisations off; empty: as for `on`
  DataOptions data;
  int samples = 16;  // the most that are taken from the data
  std::optional<double> tolerance;
  HostOptions host;
};

struct CompareOptions {
  std::string reference;
  std::string model;                // empty: the reference itself, on another runtime
  std::vector<std::string> shapes;  // "NAME=1,3,224,224"
  VerifyOptions verify;
};

// The worst that any sample showed.
struct OutputDifference {
  std::string name;
  bool match = false;
  // "largest": the largest difference, as a share of the largest value. "norm": the relative L2 error. "unequal": the
  // share of elements that differ. "rows": the share of ranked rows that the other side lacks. "type": see `detail`.
  std::string measure;
  double error = 0;
  double limit = 0;
  double largest_difference = 0;
  std::string sample;
  std::string detail;
};

struct RunSide {
  std::string model;
  std::string runtime;  // with its version and device
};

struct BadLayer {
  std::string node;
  std::string op;
  std::string tensor;
};

struct Comparison {
  bool match = false;
  RunSide reference;
  RunSide tested;
  std::vector<std::string> inputs;  // how they were made
  int64_t samples = 0;
  std::vector<OutputDifference> outputs;
  std::string failure;  // why the tested side gave no outputs: it did not load, or crashed
  std::optional<BadLayer> first_bad;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

Comparison compare(const CompareOptions& options);

}  // namespace opfit
