#pragma once

#include "graph/model.h"
#include "runtime/session.h"
#include "support/platform/file.h"

// Two models that draw noise can be compared only if they draw the same. So each runs as a scratch copy in which
// every random layer gives fixed numbers, which depend on the layer's place among them and on the element's index.
namespace opfit {

class HeldNoise {
 public:
  // For comparing these two imported graphs.
  HeldNoise(const Graph& reference, const Graph& tested);
  ~HeldNoise();

  // The scratch copy, which is the file as read but for its random layers; or the file itself, if it has none.
  Path copy_of(const Path& model);
  // Runs the scratch copy. With `tries_original`, the first call also runs the file itself, which must not fail.
  using Loader = std::function<std::unique_ptr<InferenceSession>(const Path&)>;
  std::unique_ptr<InferenceSession> load(const Path& model, bool tries_original, const Loader& load_file);
  // The same change to an imported model.
  Model held(Model model) const;

 private:
  struct Copies;
  bool has_noise_ = false;
  bool is_paired_ = true;  // otherwise all layers give the same numbers
  std::unique_ptr<Copies> copies_;
};

}  // namespace opfit
