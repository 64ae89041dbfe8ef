#include "opfit/convert.h"

#include "api/comparer.h"
#include "api/conversion.h"
#include "api/describe.h"
#include "api/errors.h"
#include "formats/formats.h"
#include "passes/edit/real_port.h"
#include "passes/passes.h"
#include "verify/raised.h"

namespace opfit {
namespace {

const Format& format_to_write(const ConvertOptions& options) {
  const Format* format = format_for_extension(options.output);
  if (!format) bad_input("cannot tell a format from \"{}\": end the name in .onnx, .tflite or .xml", options.output);
  if (options.opset != 0 && format->dialect != Dialect::onnx) bad_input("--opset applies only to ONNX files");
  return *format;
}

// The file is read back, so that the report tells what is in it and a file that cannot be read is never left behind.
void describe_result(Conversion& conversion, const Path& written) {
  ConvertResult& result = conversion.result;
  try {
    result.result = describe(read_model(written), conversion.options.output);
  } catch (const BadInput& fault) {
    decline("internal error, please report it: the converted file cannot be read back: {}", fault.what());
  }
  std::map<std::string, int64_t> rewrites;
  for (const AppliedRewrite& applied : conversion.fitted.rewrites) ++rewrites[std::string(applied.rewrite->name)];
  result.rewrites = largest_first(rewrites);
  result.notes = conversion.model.notes;
}

}  // namespace

Conversion::Conversion(const ConvertOptions& given)
    : options(given), format(format_to_write(given)), model(read_model(given.model)), layer_count(model.graph.size()) {
  check_options(options.verify, model.origin, format.dialect);
  result.source = describe(model, options.model);
  fitting.approximate = options.approximate;
  fitting.lowering.opset = options.opset;
}

void Conversion::block_on(const Problems& problems) const {
  opfit::block_on(problems, fmt::format("{} cannot be converted to {}", options.model, format.dialect), layer_count);
}

void raise(Conversion& conversion) {
  Model& model = conversion.model;
  Bridge& bridge = conversion.bridge;
  conversion.block_on(format_of(model.origin).raise(model, {.same_format = model.origin == conversion.format.dialect}));
  if (model.half_weights) conversion.fitting.lowering.half_weights = HalfWeights::exact;
  for (PortChange& port : bridge.inputs) port.before = encoding_of_input(model.graph.inputs().at(port.index).value);
  for (PortChange& port : bridge.outputs) port.before = encoding_of_output(model.graph.outputs().at(port.index).value);
}

void change_precision(Conversion& conversion) {
  const std::string& mode = conversion.options.quantize;
  Model& model = conversion.model;
  if (mode == "fp16") {
    conversion.fitting.lowering.half_weights = HalfWeights::all;
    conversion.lossy = Precision::half;
  } else if (mode == "none") {
    remove_quantization(model.graph);
    widen_half_precision(model.graph);
    for (const Body& sibling : model.siblings) remove_quantization(*sibling.graph);
    conversion.fitting.lowering.half_weights = HalfWeights::none;
    if (conversion.result.source.quantized_layers > 0) conversion.lossy = Precision::quantized;
  } else if (!mode.empty()) {
    bad_input("--quantize takes fp16 or none, not \"{}\"", mode);
  }
}

void record_encodings(Conversion& conversion) {
  const Graph& graph = conversion.model.graph;
  for (PortChange& port : conversion.bridge.inputs) port.after = encoding_of_input(graph.inputs().at(port.index).value);
  for (PortChange& port : conversion.bridge.outputs)
    port.after = encoding_of_output(graph.outputs().at(port.index).value);
}

void fit(Conversion& conversion) {
  if (conversion.lossy == Precision::quantized && !conversion.options.no_verify) {
    conversion.changed_graph = conversion.model.clone();
  }
  conversion.fitted = fit_and_lower(conversion.model, conversion.format, conversion.fitting);
  conversion.block_on(conversion.fitted.blocked);
}

ConvertResult convert(const ConvertOptions& options) try {
  Conversion conversion(options);
  StagedFiles files(options.output);
  cut_and_fix_shapes(conversion);
  if (!is_written_as_read(conversion)) {
    raise(conversion);
    change_precision(conversion);
    edit_interface(conversion);
    record_encodings(conversion);
    fit(conversion);
  }
  conversion.format.write(conversion.model, files);
  const Path written = files.close();
  describe_result(conversion, written);
  if (!options.no_verify) verify(conversion, written);

  if (!conversion.result.failed() || options.force) {
    for (const Path& path : files.commit()) conversion.result.files.push_back(path.string());
  }
  return std::move(conversion.result);
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
