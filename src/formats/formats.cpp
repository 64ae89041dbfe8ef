#include "formats/formats.h"

#include "formats/foreign.h"
#include "formats/onnx/onnx.h"
#include "formats/openvino/openvino.h"
#include "formats/tflite/tflite.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr Format kFormats[] = {
    {Dialect::onnx, ".onnx", false, DType::int64, false, onnx::read, onnx::import_ops, onnx::imported_ops,
     onnx::lowering_patterns, onnx::finish, onnx::write},
    {Dialect::tflite, ".tflite", true, DType::int32, true, tflite::read, tflite::import_ops, tflite::imported_ops,
     tflite::lowering_patterns, tflite::finish, tflite::write},
    {Dialect::openvino, ".xml", false, DType::int64, false, openvino::read, openvino::import_ops,
     openvino::imported_ops, openvino::lowering_patterns, openvino::finish, openvino::write},
};

const Format& format_by_content(const MappedFile& file) {
  const std::string_view text = file.text();
  if (text.size() >= 8 && text.substr(4, 4) == "TFL3") return format_of(Dialect::tflite);
  reject_foreign_file(file);

  const std::string_view start = trimmed(without_bom(text.substr(0, 4096)));
  if (start.starts_with("<?xml") || start.starts_with("<net") || start.starts_with("<!--")) {
    return format_of(Dialect::openvino);
  }
  // ONNX has no signature, but exporters write the IR version first: field 1, a small number.
  if (text.size() > 2 && text[0] == '\x08' && text[1] > 0 && text[1] < 32) return format_of(Dialect::onnx);
  if (const Format* named = format_for_extension(file.path())) return *named;  // its reader says what is wrong
  bad_input("{} is not an ONNX, TFLite or OpenVINO IR model", file.path().string());
}

}  // namespace

const Format& format_of(Dialect dialect) {
  for (const Format& format : kFormats) {
    if (format.dialect == dialect) return format;
  }
  decline("core graphs have no file format");
}

const Format* format_for_extension(const Path& path) {
  const std::string extension = extension_of(path);
  for (const Format& format : kFormats) {
    if (format.extension == extension) return &format;
  }
  return nullptr;
}

void complete_interface(Model& model) {
  if (model.origin == Dialect::onnx) onnx::expose_sparse_inputs(model);
}

Model read_model(const Path& path) {
  reject_foreign_path(path);
  const MappedFile file(path);
  return format_by_content(file).read(file);
}

}  // namespace opfit
