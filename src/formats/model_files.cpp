#include "formats/model_files.h"

#include "formats/formats.h"
#include "formats/onnx/external_data.h"
#include "formats/openvino/weights.h"

namespace opfit {
namespace {

std::vector<Path> files_written_for(const Path& output) {
  const Format* format = format_for_extension(output);
  if (format == &format_of(Dialect::openvino)) return {output, openvino::weights_path(output)};
  if (format == &format_of(Dialect::onnx)) return {output, onnx::data_path(output)};
  return {output};
}

}  // namespace

std::vector<Path> weight_files(const Path& path, const Model& model) {
  if (model.origin == Dialect::openvino) {
    const std::optional<Path> weights = openvino::find_weights(path);
    return weights ? std::vector{weights->filename()} : std::vector<Path>{};
  }
  const Strings locations = model.extras.texts(onnx::kDataFiles);
  return {locations.begin(), locations.end()};
}

void protect_source(const Path& path, const Model& model, const Path& output) {
  const std::vector<Path> weights = weight_files(path, model);
  std::error_code absent;
  for (const Path& written : files_written_for(output)) {
    if (std::filesystem::equivalent(written, path, absent)) {
      bad_input("writing {} would replace the source, {}; give the result another name or folder", output.string(),
                path.string());
    }
    for (const Path& name : weights) {
      if (!std::filesystem::equivalent(written, path.parent_path() / name, absent)) continue;
      bad_input("writing {} would replace {}, which holds the weights of {}; give the result another name or folder",
                output.string(), written.string(), path.string());
    }
  }
}

}  // namespace opfit
