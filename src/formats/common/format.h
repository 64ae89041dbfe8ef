#pragma once

#include "graph/model.h"
#include "support/platform/file.h"

namespace opfit {

struct LowerOptions;
struct LoweringPattern;

struct ImportOptions {
  // The result goes back into the format it came from, so what only that format has (a custom op, state that it
  // holds itself) may stay as read where `may_stay` agrees, and so may a layer that cannot be imported.
  bool same_format = false;
  std::function<bool(const Node&)> may_stay;     // unset: anything may
  std::function<bool(const Node&)> should_stay;  // of those that may, even if it can be imported
};

// All that the rest of opfit knows of a file format.
struct Format {
  Dialect dialect;
  std::string_view extension;
  bool channels_last;       // the layout of its spatial ops
  DType size_dtype;         // what shapes are computed in
  bool quantizes_in_types;  // its ops take quantized tensors; otherwise Quantize and Dequantize stand around them

  // One node for each of the file's. BadInput for a damaged file.
  Model (*read)(const MappedFile& file);
  // Turns the file's nodes into core ones. Returns the layers that it could not, causes only.
  Problems (*import_ops)(Model& model, const ImportOptions& options);
  Strings (*imported_ops)();  // the names of the ops that `import_ops` knows

  // Ways to write each core op, the best first.
  const std::vector<LoweringPattern>& (*lowering_patterns)();
  // Tidies a model whose nodes are all of this dialect: op versions, float16 weights, the boundary. May refuse.
  void (*finish)(Model& model, const LowerOptions& options);
  // One of the file's nodes for each of the model's. It may have come straight from `read`.
  void (*write)(const Model& model, StagedFiles& files);
};

}  // namespace opfit
