#include "formats/metadata.h"

#include <algorithm>

#include "formats/metadata_conventions.h"
#include "formats/metadata_edits.h"
#include "formats/onnx/metadata.h"
#include "formats/onnx/onnx.h"
#include "formats/openvino/metadata.h"
#include "formats/openvino/openvino.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/tflite.h"

namespace opfit {
namespace {

void store(Model& model, Dialect format, const Metadata& metadata) {
  if (format == onnx::kDialect) onnx::store_metadata(model, metadata);
  if (format == tflite::kDialect) tflite::store_metadata(model, metadata);
  if (format == openvino::kDialect) openvino::store_metadata(model, metadata);
}

// Whether an entry tells how the source file was made or stored, which is not true of any other file.
bool is_about_the_file(const Metadata::value_type& entry) {
  constexpr std::string_view kStarts[] = {"min_runtime_version",
                                          "CONVERSION_METADATA",
                                          "reduced_precision_support",
                                          "keep_stablehlo_constant",
                                          "onnx.infer",
                                          "onnx.quant.",
                                          "rt_info/Runtime_version",
                                          "rt_info/OpenVINO Runtime",
                                          "rt_info/MO_version",
                                          "rt_info/legacy_frontend",
                                          "rt_info/conversion_parameters/",
                                          "rt_info/optimization/",
                                          "rt_info/nncf/"};
  return tflite::extra::is_positional_metadata(entry.first) ||
         std::ranges::any_of(kStarts, [&](std::string_view start) { return entry.first.starts_with(start); });
}

void note_changes(const Metadata& before, const Metadata& after, Strings& notes) {
  Strings updated;
  Strings dropped;
  for (const auto& [key, value] : after) {
    if (value != value_of(before, key)) updated.push_back(key);
  }
  for (const auto& [key, value] : before) {
    if (!after.contains(key)) dropped.push_back(key);
  }
  if (!updated.empty()) notes.push_back(fmt::format("Metadata updated to suit the result: {}.", join(updated, ", ")));
  if (!dropped.empty()) notes.push_back(fmt::format("Metadata dropped as no longer true: {}.", join(dropped, ", ")));
}

}  // namespace

Metadata metadata_of(const Model& model) {
  if (model.origin == onnx::kDialect) return onnx::read_metadata(model);
  if (model.origin == tflite::kDialect) return tflite::read_metadata(model);
  return model.origin == openvino::kDialect ? openvino::read_metadata(model) : Metadata();
}

std::optional<PixelScaling> stated_scaling(const Model& as_read, std::string_view input_name) try {
  const std::vector<Port>& inputs = as_read.graph.inputs();
  const auto input = std::ranges::find(inputs, input_name, &Port::name);
  if (input == inputs.end()) return std::nullopt;
  return scaling_of_input(metadata_of(as_read), input - inputs.begin());
} catch (const Refusal&) {
  return std::nullopt;
}

void carry_metadata(Model& model, Dialect format, const ModelEdit& edit) try {
  const bool is_same_format = format == model.origin;
  if (is_same_format && !changes_anything(edit)) return;  // the writer copies it as it was read

  Metadata source = metadata_of(model);
  std::erase_if(source, is_about_the_file);
  if (!is_same_format) source = without_conventions(source, model.origin, edit.source);
  const Metadata edited = after_edits(source, edit);
  store(model, format, with_conventions(edited, format, edit.result));
  note_changes(source, edited, model.notes);
} catch (const Refusal& fault) {
  store(model, format, {});
  model.notes.push_back(fmt::format("The metadata is left out, because it is damaged: {}.", fault.what()));
}

}  // namespace opfit
