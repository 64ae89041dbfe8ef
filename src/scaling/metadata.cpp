#include "scaling/metadata.h"

#include "scaling/statement.h"

namespace opfit {

void add_scaling_by_config(const Path& model, ModelEdit& edit) try {
  if (edit.inputs.empty()) return;
  PortEdit& input = edit.inputs[0];
  const bool is_changed = input.is_rescaled() || input.reverses_channels;
  if (!is_changed || input.source_index != 0 || input.shape.size() < 3) return;
  if (const std::optional<PictureStatement> config = pictures_by_config(model)) {
    input.scaling_by_config = PixelScaling{config->mean, config->scale, !config->is_bgr};
  }
} catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): a damaged config is refused where data depends on it
}

}  // namespace opfit
