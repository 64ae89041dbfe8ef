#include "formats/onnx/export_advice.h"

#include "support/words.h"

namespace opfit::onnx {

std::string export_advice(const ForeignModel& model) {
  const std::string location = shell_word(model.location.empty() ? "." : model.location.string());
  const auto tf2onnx = [&](std::string_view flag, std::string_view ports) {
    return fmt::format("python -m tf2onnx.convert {} {}{} --output model.onnx", flag, location, ports);
  };
  constexpr std::string_view kPorts = " --inputs INPUT:0 --outputs OUTPUT:0";
  switch (model.kind) {
    case ForeignModel::Kind::pytorch:
      return "torch.onnx.export(model.eval(), (example_input,), \"model.onnx\")   # in Python, with it loaded";
    case ForeignModel::Kind::keras:
      return "keras.saving.load_model(PATH).export(\"model.onnx\", format=\"onnx\")   # in Python";
    case ForeignModel::Kind::hugging_face:
      return fmt::format(
          "optimum-cli export onnx --model {} --task TASK exported/\n"
          "  or, without a config.json, load the weights into the model and call torch.onnx.export",
          location);
    case ForeignModel::Kind::saved_model:
      return tf2onnx("--saved-model", "");
    case ForeignModel::Kind::checkpoint:
      return tf2onnx("--checkpoint", kPorts);
    case ForeignModel::Kind::frozen_graph:
      return tf2onnx("--graphdef", kPorts);
  }
  return {};
}

}  // namespace opfit::onnx
