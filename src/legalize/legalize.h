#pragma once

#include "formats/common/lower.h"
#include "legalize/rewrite.h"

namespace opfit {

constexpr std::string_view kAvoided = "it is to be avoided";

struct LegalizeOptions {
  LowerOptions lowering;
  bool approximate = false;
  bool* misses_approximation = nullptr;    // becomes true if a rewrite is passed over only because it is approximate
  bool precedes_calibration = false;       // the values that rewrites add will be quantized
  bool fuses_attention = false;            // with rotary embedding and RMS normalization, where the target has them
  std::function<bool(const Node&)> avoid;  // core nodes to rewrite even though the target would take them
  // The part of the legality check whose failures stop the whole model. Where no legal form of a node is found, one
  // that passes at least this is sought, so that the node can fall back to the CPU.
  std::function<std::optional<std::string>(const Node&)> why_fatal;
};

struct AppliedRewrite {
  const Rewrite* rewrite;
  Sources layers;
};

struct Legalized {
  std::vector<AppliedRewrite> rewrites;
  Problems blocked;   // layers that the format cannot hold: the model cannot be written
  Problems rejected;  // layers that are written, but that are illegal on the target
};

// Simplifies an imported graph, solves its layout and rewrites what the target lacks, but leaves it in core ops.
Legalized legalize(Graph& graph, const Format& format, const LegalizeOptions& options);

// Takes an imported model the rest of the way: simplifies it, solves its layout, rewrites what the target lacks, and
// lowers it. Unless something is `blocked`, the model is then ready for the exporter's `write`.
Legalized legalize_and_lower(Model& model, const Format& format, const LegalizeOptions& options);

}  // namespace opfit
