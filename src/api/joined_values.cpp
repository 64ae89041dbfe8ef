#include "api/joined_values.h"

#include <algorithm>

#include "api/dry_run.h"
#include "formats/formats.h"
#include "support/words.h"
#include "target/tail.h"

namespace opfit {
namespace {

std::string command_line(const ConvertOptions& options) {
  Strings words = command_for(options);
  for (std::string& word : words) word = shell_word(word);
  return join(words, " ");
}

std::string way_out(const Conversion& conversion, const FloatJoins& joins) {
  ConvertOptions options = conversion.options;
  const auto can_split = [](const JoinedOutput& output) { return !output.runs.empty(); };
  if (joins.readers.empty() && std::ranges::all_of(joins.outputs, can_split) && options.tail.empty()) {
    options.calibration.split_outputs = true;
    return "To give each part an output of its own, run:\n  " + command_line(options);
  }
  std::set<int> layers;
  for (const Source& layer : joins.origins) layers.insert(layer.index);
  const Model as_read = read_model(options.model);
  options.edit.stop_at = layers.empty() ? Strings{} : cut_before(as_read.graph, layers).tensors;
  if (options.edit.stop_at.empty()) return "Bring the channels of the input to one range before the model reads them.";
  const Path tail = conversion.output.parent_path() / conversion.output.stem();
  if (options.tail.empty()) options.tail = tail.string() + "_tail" + std::string(format_of(as_read.origin).extension);
  options.calibration = {.sources = options.calibration.sources, .samples = options.calibration.samples};
  return "To leave the layers from there on to a second model, for the host, run:\n  " + command_line(options);
}

}  // namespace

void refuse_without_float(const Conversion& conversion, const FloatJoins& joins) {
  const Profile& target = conversion.target;
  if (!target.quantization.required || target.fallback != Fallback::none) return;
  if (joins.outputs.empty() && joins.readers.empty()) return;
  const std::string place = joins.origins.empty() ? "an input" : fmt::format("\"{}\"", joins.origins.back().name);
  decline("values of very different ranges meet in {}. One scale would erase the small ones, and {} has no float. {}",
          place, target.name, way_out(conversion, joins));
}

void note_split_outputs(IoMap& io_map, const Graph& graph, const std::vector<JoinedOutput>& outputs) {
  size_t added = 0;
  for (PortChange& port : io_map.outputs) {
    const auto split = std::ranges::find(outputs, graph.outputs().at(port.index).name, &JoinedOutput::name);
    port.index += added;
    if (split == outputs.end()) continue;
    port.pieces.resize(split->runs.size());
    port.split_axis = split->axis;
    added += split->runs.size() - 1;
  }
}

}  // namespace opfit
