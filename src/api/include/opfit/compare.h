#pragma once

#include <functional>

#include "opfit/common.h"

namespace opfit {

// How two runs are compared, in `compare` and in `convert`.
struct VerifyOptions {
  std::string on;       // the runtime under test, as users deploy it; empty: the file's own, or else the built-in one
  std::string against;  // the reference's runtime, with optimisations off; empty: as for `on`
  DataOptions data;
  int samples = 16;  // the most that are taken from the data
  std::optional<double> tolerance;
  HostOptions host;          // of the runtime under test; the reference runs here
  bool every_layer = false;  // measure the error along the whole model, even where the outputs match
  // Called before each call of a model, whose file name is `stage`, and with `done` equal to `total` after the last.
  std::function<void(const std::string& stage, size_t done, size_t total)> progress;
};

struct CompareOptions {
  std::string reference;
  std::string model;                // empty: the reference itself, on another runtime
  std::vector<std::string> shapes;  // "NAME=1,3,224,224"
  VerifyOptions verify;
};

// How far one output is from the reference's, in the sample where that is worst.
struct OutputDifference {
  std::string name;
  bool match = false;
  // "largest": the largest difference, as a share of the largest value. "norm": the relative L2 error. "unequal": the
  // share of elements that differ. "rows": the share of ranked rows that the other side lacks. "type": see `detail`.
  // A loss may also be in "top" classes, "detections" or "levels". Its `detail` says what was found.
  std::string measure;
  double error = 0;
  double limit = 0;
  double largest_difference = 0;
  std::string sample;
  std::string detail;
};

// One side of a comparison.
struct RunSide {
  std::string model;
  std::string runtime;  // with its version and device
};

// A layer, as its file has it.
struct LayerName {
  int64_t index = 0;
  std::string node;
  std::string op;
};

// How far one tensor of the tested model is from the reference's. Errors are shares of the largest value or, in
// quantized and float16 models, relative L2 errors. They are infinite for NaN and for a wrong shape.
struct LayerError {
  LayerName layer;
  std::string tensor;
  std::optional<double> error;  // with all the layers before it
  std::optional<double> alone;  // on the reference's inputs
};

struct BadLayer {
  LayerName layer;  // of the tested model
  std::string tensor;
  // "alone": it is wrong on the reference's inputs. "fused": only in one piece with the others in `layers`.
  // "fails": the runtime turns it down, or crashes on it.
  std::string cause;
  std::vector<LayerName> layers;            // the smallest piece that shows the fault, this layer included
  std::vector<LayerName> reference_layers;  // what that piece stands for, where the reference is another file
  double error = 0;
  std::string detail;
  std::vector<std::string> avoid;  // the words of a command that rewrites around it, where a rewrite exists
};

// A layer that makes NaN or Inf from inputs that have none.
struct NonFiniteOrigin {
  std::string value;  // "NaN" or "Inf"
  LayerName layer;
  std::string tensor;
};

// How alike two decoders continue the same text, each from an empty cache of its own.
struct GenerationAgreement {
  bool match = false;
  std::string text;       // where it came from
  int64_t positions = 0;  // at which the two predicted the next token
  double kl = 0;          // the mean Kullback-Leibler divergence from the reference's prediction, in nats
  double kl_limit = 0;
  double same_top_token = 0;  // the share of the positions
  int64_t generated = 0;      // tokens, by greedy decoding
  int64_t same_tokens = 0;    // of those, before the first that differs
};

struct Comparison {
  bool match = false;
  bool conclusive = true;  // false where a wrong model would match too, as when no input gives any detection
  // False where opfit's own import had to stand for a framework's file, so that a fault in importing would not show.
  bool import_checked = true;
  RunSide reference;
  RunSide tested;
  std::vector<std::string> inputs;  // how they were made
  int64_t samples = 0;
  std::vector<OutputDifference> outputs;
  std::optional<GenerationAgreement> generation;  // of decoders
  std::string failure;                            // why the tested side gave no outputs: it did not load, or crashed
  std::optional<BadLayer> first_bad;
  std::vector<NonFiniteOrigin> non_finite;  // in the tested model
  std::vector<LayerError> layers;           // those that were looked at, in the tested file's order
  double layer_limit = 0;                   // the error above which a layer alone counts as wrong
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

Comparison compare(const CompareOptions& options);

}  // namespace opfit
