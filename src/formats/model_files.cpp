#include "formats/model_files.h"

#include "formats/formats.h"

namespace opfit {

std::vector<Path> files_written_for(const Path& output) {
  const Format* format = format_for_extension(output);
  std::vector<Path> files = format != nullptr ? format->exporter->weight_files(output) : std::vector<Path>();
  files.insert(files.begin(), output);
  return files;
}

std::vector<Path> weight_files(const Path& path, const Model& model) {
  return importer_of(model.origin).weight_files(path, model);
}

void protect_source(const Path& path, const Model& model, const Path& output) {
  const std::vector<Path> weights = weight_files(path, model);
  std::error_code absent;
  for (const Path& written : files_written_for(output)) {
    if (std::filesystem::equivalent(written, path, absent) || lies_within(path, written)) {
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
