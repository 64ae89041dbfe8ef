#include <algorithm>

#include "api/conversion.h"
#include "passes/boundary.h"
#include "passes/edit/real_port.h"
#include "support/words.h"

// The second model of a cut. It is a plain conversion of the rest of the source, with its inputs made to suit the
// outputs of the first, whatever became of their layout and type.
namespace opfit {
namespace {

ConvertOptions tail_options(const Conversion& head) {
  const ConvertOptions& options = head.options;
  ConvertOptions tail{.model = options.model, .output = options.tail, .no_verify = options.no_verify};
  tail.verify.host = options.verify.host;
  for (const PortChange& change : head.io_map.outputs) {
    const Port& port = head.model.graph.outputs().at(change.index);
    tail.edit.start_at.push_back(port.name);
    if (!port.value.type().is_static() || port.value.rank() == 0) continue;
    Strings sizes;
    const Shape& shape = port.value.shape();
    for (const Dim size : change.perm ? change.perm->inverse().apply(shape) : shape) sizes.push_back(to_string(size));
    tail.edit.shapes.push_back(port.name + "=" + join(sizes, ","));
  }
  return tail;
}

void follow(const PortChange& given, Conversion& tail) {
  Graph& graph = tail.model.graph;
  PortChange& change = tail.io_map.inputs.at(given.index);
  if (given.before != given.after) {
    const Value input = graph.inputs()[given.index].value;
    adapt_input(graph, given.index, input.type().with_encoding(given.after),
                [&](Builder& b, Value x) { return stored_as_input(b, x, input); });
  }
  if (given.perm) transpose_input(graph, given.index, *given.perm);
  change.perm = given.perm;
}

}  // namespace

void write_tail(Conversion& head, StagedFiles& files) {
  if (!head.edited_source) bad_input("--stop-at cuts nothing off {}, so there is no tail", head.options.model);
  const ConvertOptions options = tail_options(head);
  const bool is_same_boundary = std::ranges::all_of(head.io_map.outputs, &PortChange::is_plain);
  Conversion tail(options);
  cut_and_fix_shapes(tail);
  if (!is_same_boundary || !is_written_as_read(tail)) {
    import_ops(tail);
    for (const PortChange& given : head.io_map.outputs) follow(given, tail);
    record_encodings(tail);
    legalize(tail);
  }
  write_and_verify(tail, files);

  ConvertResult& result = head.result;
  if (tail.result.failed() && !result.failed()) result.verification = tail.result.verification;
  std::string note = fmt::format("{} holds the tail, {}, and takes the outputs of {}", options.output,
                                 counted(tail.result.result.layers, "layer"), head.output.string());
  for (size_t i = head.io_map.outputs.size(); i < tail.result.result.inputs.size(); ++i) {
    note += fmt::format(", and the source's own input \"{}\"", tail.result.result.inputs[i].name);
  }
  result.notes.push_back(note + (tail.result.verified() ? ". It agrees with the same part of the source." : "."));
  for (const std::string& warning : tail.result.warnings) result.warnings.push_back("of the tail, " + warning);
}

}  // namespace opfit
