#include "formats/common/lower.h"
#include "toy.h"

namespace opfit::toy {
namespace {

Outcome lower_binary(Lowering& b, const Binary& op, const Node& n) {
  if (op.fn != BinaryFn::add && op.fn != BinaryFn::mul) return refuse("a listing only adds and multiplies");
  return b.emit(op.fn == BinaryFn::add ? "add" : "mul", n.inputs, n.output().type());
}

const std::vector<LoweringPattern>& lowering_patterns() {
  static const std::vector patterns{lowering_pattern<Binary, lower_binary>()};
  return patterns;
}

void write(const Model& model, StagedFiles& files) {
  Sink& sink = files.create();
  for (const Node* node : model.graph.nodes()) sink.write(node->type + "\n");
}

constexpr Exporter kExporter{
    .lowering_patterns = lowering_patterns, .finish = [](Model&, const LowerOptions&) {}, .write = write};

}  // namespace

constinit const Format kListingFormat{.dialect = {"listing", "Listing"}, .extension = ".list", .exporter = &kExporter};

}  // namespace opfit::toy
