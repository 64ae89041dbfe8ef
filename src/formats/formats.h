#pragma once

#include "formats/common/format.h"

// The registry of formats, with their importers and exporters.
namespace opfit {

const std::vector<const Format*>& formats();  // in the order in which messages list them

// For a program that brings a format of its own. Call it before any other thread uses opfit. `format` must outlive all
// such use.
void register_format(const Format& format);

const Format& format_of(Dialect dialect);
const Importer& importer_of(Dialect dialect);  // refuses a format that is only written
const Exporter& exporter_of(Dialect dialect);  // refuses a format that is only read

const Format* format_with_id(std::string_view id);  // null if there is none
// The format that an output of this name is written in, whatever the letter case. Null if there is none.
const Format* format_for_extension(const Path& path);

// Lists for messages.
Strings written_format_ids();                                 // "onnx", "tflite", "openvino"
std::string written_extensions();                             // ".onnx, .tflite or .xml"
std::string read_extensions();                                // likewise
std::string read_format_names(std::string_view conjunction);  // "ONNX, TFLite and OpenVINO IR"

void check_opset_applies(const Format& format, int opset);  // BadInput unless `opset` is 0 or the format has opsets
int opset_to_lower_for(const Format& format, const Model& model, int asked);  // `asked`, if the format has no opsets

// Tells the format by the content of the file or folder. Otherwise BadInput says what it is, and what to do about it.
Model read_model(const Path& path);

// Calls Importer::complete_interface on a model as read. Importing does that too; doing it again changes nothing.
void complete_interface(Model& model);

}  // namespace opfit
