#include "opfit/convert.h"

#include "api/comparer.h"
#include "api/conversion.h"
#include "api/convert_defaults.h"
#include "api/convert_metadata.h"
#include "api/describe.h"
#include "api/errors.h"
#include "api/stated_preparation.h"
#include "formats/common/nibbles.h"
#include "formats/formats.h"
#include "formats/model_files.h"
#include "formats/onnx/defaults.h"
#include "formats/onnx/onnx.h"
#include "ops/shared_weights.h"
#include "passes/edit/real_port.h"
#include "passes/passes.h"
#include "runtime/imported.h"

namespace opfit {
namespace {

// The file is read back, so that the report tells what is in it and a file that cannot be read is never left behind.
void describe_result(Conversion& conversion, const Path& written) {
  ConvertResult& result = conversion.result;
  try {
    result.result = describe(read_model(written), conversion.output.string());
  } catch (const BadInput& fault) {
    decline("internal error, please report it: the converted file cannot be read back: {}", fault.what());
  }
  result.rewrites = rewrites_of(conversion);
  result.rewritten = rewritten_layers(conversion);
  result.notes = conversion.model.notes;
}

// Core ops need a byte for each weight, so a layer that packs them more tightly stays as read if nothing needs it
// imported.
bool keeps_packed_weights(const Conversion& conversion, const Node& node) {
  const ConvertOptions& options = conversion.options;
  if (node.dialect != onnx::kDialect || asks_for_new_layers(options) || !options.target.empty() ||
      !options.avoid.empty())
    return false;
  const Value stored = node.optional_input(0);
  return node.type == "MatMulNBits" ||
         (node.type == "DequantizeLinear" && stored && stored.is_constant() && is_four_bit(stored.dtype()));
}

// Further signatures are otherwise copied as they are, and would keep the weights that they share in the old precision.
void import_siblings(Model& model, const ImportOptions& options) {
  for (Body& entry_graph : model.entry_points) {
    Model alone{.graph = entry_graph.graph->clone(), .origin = model.origin};
    if (importer_of(model.origin).import_ops(alone, options).empty())
      entry_graph.graph = std::make_shared<Graph>(std::move(alone.graph));
  }
}

}  // namespace

Conversion::Conversion(const ConvertOptions& given)
    : options(given),
      target(target_of(given)),
      format(format_of(target.format)),
      output(format_for_extension(given.output) ? given.output : given.output + std::string(format.extension)),
      model(read_model(given.model)),
      layer_count(model.graph.size()) {
  check_options(verify_options(options), model.origin, format.dialect);
  result.source = describe(model, options.model);
  legalizing.approximate = options.approximate;
  quantize_mode = quantize_mode_of(*this);
  aim_at_target(*this);
}

void Conversion::block_on(const Problems& problems) const {
  opfit::block_on(problems, fmt::format("{} cannot be converted to {}", options.model, format.dialect), layer_count);
}

void import_ops(Conversion& conversion) {
  Model& model = conversion.model;
  IoMap& io_map = conversion.io_map;
  const Profile& target = conversion.target;
  // Calibration needs core ops, and a layer that goes to the CPU is better whole than in pieces.
  const ImportOptions options{
      .same_format = model.origin == target.format && !conversion.quantize_mode.starts_with("int"),
      .may_stay =
          [&](const Node& node) {
            const bool is_aimed = !conversion.options.target.empty() || !conversion.options.avoid.empty();
            return !is_aimed || onnx::hides_default(node) || target.fallback != Fallback::none ||
                   !why_illegal(target, node);
          },
      .should_stay =
          [&](const Node& node) {
            return keeps_packed_weights(conversion, node) ||
                   conversion.kept_layers.contains(Problem::at(node, {}).layer.index);
          }};
  settle_defaults(conversion);
  mark_shared_weights(model);
  conversion.block_on(importer_of(model.origin).import_ops(model, options));
  if (options.same_format && !conversion.quantize_mode.empty()) import_siblings(model, options);
  mark_shared_weights(model);
  conversion.source_inputs = input_specs(conversion);
  if (model.half_weights) conversion.legalizing.lowering.half_weights = HalfWeights::exact;
  for (PortChange& port : io_map.inputs) port.before = encoding_of_input(model.graph.inputs().at(port.index).value);
  for (PortChange& port : io_map.outputs) port.before = encoding_of_output(model.graph.outputs().at(port.index).value);
}

void change_precision(Conversion& conversion) {
  const std::string& mode = conversion.quantize_mode;
  Model& model = conversion.model;
  if (mode == "fp16") {
    conversion.legalizing.lowering.half_weights = HalfWeights::all;
    conversion.lossy = Precision::half;
  } else if (mode == "none") {
    remove_quantization(model.graph);
    widen_half_precision(model.graph);
    for (const Body& entry_graph : model.entry_points) remove_quantization(*entry_graph.graph);
    conversion.legalizing.lowering.half_weights = HalfWeights::none;
    model.half_weights = false;
    if (conversion.result.source.quantized_layers > 0) conversion.lossy = Precision::quantized;
  }
}

void record_encodings(Conversion& conversion) {
  const Graph& graph = conversion.model.graph;
  for (PortChange& port : conversion.io_map.inputs) port.after = encoding_of_input(graph.inputs().at(port.index).value);
  const auto encoding_at = [&](size_t index) { return encoding_of_output(graph.outputs().at(index).value); };
  for (PortChange& port : conversion.io_map.outputs) {
    port.after = port.pieces.empty() ? encoding_at(port.index) : Encoding{DType::float32};
    for (size_t i = 0; i < port.pieces.size(); ++i) port.pieces[i] = encoding_at(port.index + i);
  }
}

void legalize(Conversion& conversion) {
  if (conversion.lossy == Precision::quantized && !conversion.options.no_verify) {
    conversion.changed_graph = conversion.model.clone();
    onnx::reveal_defaults(conversion.changed_graph->graph);
  }
  const std::vector<AppliedRewrite> earlier = std::move(conversion.legalized.rewrites);
  conversion.legalized = legalize_and_lower(conversion.model, conversion.format, conversion.legalizing);
  conversion.legalized.rewrites.insert(conversion.legalized.rewrites.begin(), earlier.begin(), earlier.end());
  conversion.block_on(conversion.legalized.blocked);
  onnx::reveal_defaults(conversion.model.graph);
}

std::vector<RewrittenLayer> rewritten_layers(const Conversion& conversion) {
  std::vector<RewrittenLayer> layers;
  for (const AppliedRewrite& applied : conversion.legalized.rewrites) {
    for (const auto& layer : applied.layers) layers.push_back({layer->index, std::string(applied.rewrite->name)});
  }
  return layers;
}

std::vector<NameCount> rewrites_of(const Conversion& conversion) {
  std::map<std::string, int64_t> counts;
  for (const AppliedRewrite& applied : conversion.legalized.rewrites) ++counts[std::string(applied.rewrite->name)];
  return largest_first(counts);
}

void run_steps(Conversion& conversion) {
  cut_and_fix_shapes(conversion);
  if (is_written_as_read(conversion)) return;
  import_ops(conversion);
  mark_avoided_layers(conversion);
  change_precision(conversion);
  edit_interface(conversion);
  quantize(conversion);
  set_io_type(conversion, conversion.model);
  record_encodings(conversion);
  legalize(conversion);
}

void write_and_verify(Conversion& conversion, StagedFiles& files) {
  carry_metadata(conversion);
  conversion.format.exporter->write(conversion.model, files);
  const Path written = files.close();
  describe_result(conversion, written);
  if (!conversion.options.no_verify) verify(conversion, written);
}

ConvertResult convert(const ConvertOptions& given) try {
  const StatedPreparation stated = stated_preparation(given);
  ConvertOptions options = given;
  options.verify.data.prepare = stated.prepare;  // for calibration and verification alike
  auto conversion = std::make_unique<Conversion>(options);
  protect_source(options.model, conversion->model, conversion->output);
  if (!options.tail.empty()) protect_source(options.model, conversion->model, options.tail);
  if (options.make_folders)
    std::filesystem::create_directories(std::filesystem::absolute(options.output).parent_path());
  std::list<StagedFiles> staged;
  staged.emplace_back(conversion->output);
  if (!options.tail.empty()) staged.emplace_back(options.tail);
  transform(conversion);
  place_result(*conversion);
  write_and_verify(*conversion, staged.front());
  if (!options.tail.empty()) write_tail(*conversion, staged.back());

  ConvertResult& result = conversion->result;
  result.notes.insert(result.notes.end(), stated.notes.begin(), stated.notes.end());
  if (result.failed() && !options.force) return std::move(result);
  for (StagedFiles& files : staged) {
    for (const Path& path : files.commit()) result.files.push_back(path.string());
  }
  return std::move(result);
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
