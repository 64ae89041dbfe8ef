#include "formats/onnx/export_advice.h"

#include "support/words.h"

namespace opfit::onnx {

std::string export_advice(const ForeignModel& model) {
  const std::string location = shell_word(model.location.empty() ? "." : model.location.string());
  switch (model.kind) {
    case ForeignModel::Kind::hugging_face:
      return fmt::format(
          "optimum-cli export onnx --model {} --task TASK exported/\n"
          "  or, without a config.json, load the weights into the model and call torch.onnx.export",
          location);
    case ForeignModel::Kind::checkpoint:
      return fmt::format(
          "python -m tf2onnx.convert --checkpoint {} --inputs INPUT:0 --outputs OUTPUT:0 --output model.onnx",
          location);
  }
  return {};
}

}  // namespace opfit::onnx
