#pragma once

#include "compile/compile.h"
#include "opfit/convert.h"
#include "support/platform/file.h"

// `--loader`: makes a result that other software opens as it is. Ultralytics' YOLO() is the only such loader.
namespace opfit {

// A file that goes beside a model whose format has no place where the loader looks for metadata.
struct Sidecar {
  Path path;
  std::string text;
};

struct LoaderPlan {
  std::string preparation;  // how the loader brings a picture to size, as for --prepare
  std::optional<Sidecar> sidecar;
  Strings notes;
};

// The flags with `output` as a file, where the loader takes the folder around it. BadInput for an unknown loader.
ConvertOptions with_loader_paths(ConvertOptions flags);
// A path for a result that the loader would recognise.
std::string output_for_loader(const std::string& stem, Dialect format);

// Adds the edits that the loader needs to `options`, and its type of ports to `target`. Without a loader it at most
// notes that one would be needed. BadInput for a model or a flag that does not suit the loader.
LoaderPlan plan_for_loader(const ConvertOptions& flags, const Model& source, Profile& target, CompileOptions& options);

// Refuses a result whose ports, now that their types are known, the loader would misread.
void check_for_loader(const ConvertOptions& flags, const Compiled& compiled, const Profile& target);

}  // namespace opfit
