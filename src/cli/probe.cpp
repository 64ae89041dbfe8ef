#include "report/probe.h"

#include <fmt/core.h>

#include "cli/commands.h"
#include "support/platform/system.h"

namespace opfit::cli {

Command probe_command() {
  const auto options = std::make_shared<ProbeOptions>();
  return {
      .name = "probe",
      .summary = "Learn a target profile from a vendor's compiler",
      .groups =
          {{"Options",
            {{"command", "WORD", &options->command, "After --, the compiler, with {} where a model's path goes", true},
             {"-o,--output", "T.yaml", &options->output, "The profile to write", true},
             {"--accept", "PATTERN", &options->accept, "A model is accepted only if the compiler prints this"},
             {"--reject", "PATTERN", &options->reject, "A model is refused if the compiler prints this"},
             {"--format", "FORMAT", &options->format, "Of the models: tflite (the default), onnx or openvino"},
             {"--type", "TYPE", &options->type, "For TFLite: int8 (the default), uint8, int16 or float32"},
             {"--opset", "N", &options->opset, "For ONNX: the newest opset that the compiler reads"},
             {"--fallback", "WHAT", &options->fallback, "What becomes of a refused layer: cpu, one-segment or none"},
             {"--thorough", "", &options->thorough, "Try every type, rank and size on every op"},
             {"--timeout", "SECONDS", &options->timeout, "For each call of the compiler; 120 by default"}}}},
      .examples =
          "  opfit probe -o u55.yaml --accept 'CPU operators = 0 ' -- vela --accelerator-config ethos-u55-256 {}\n"
          "  opfit probe -o npu.yaml --format onnx -- ./compile.sh {}",
      .run =
          [options](bool json) {
            const bool is_watched = is_stderr_a_terminal();
            if (is_watched) {
              options->progress = [](int calls, const std::string& op) {
                print_error(fmt::format("\033[Kmodel {}: {}\r", calls + 1, op));
              };
            }
            const ProbeResult result = probe(*options);
            if (is_watched) print_error("\033[K");
            print_result(result, json);
            return 0;
          },
  };
}

}  // namespace opfit::cli
