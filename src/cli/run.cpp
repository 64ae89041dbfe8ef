#include "report/run.h"

#include "cli/commands.h"
#include "cli/shared_flags.h"

namespace opfit::cli {

Command run_command() {
  const auto options = std::make_shared<RunOptions>();
  return {
      .name = "run",
      .summary = "Run a model, and show or save its outputs",
      .groups = {{"Options",
                  {model_argument(options->model),
                   {"-o,--output", "FILE", &options->output, "Save the outputs, as .npz or (a single one) .npy"},
                   {"--on", "RUNTIME", &options->runtime,
                    "builtin (the default), onnxruntime, litert, openvino, tvm or tflite-micro.\n"
                    "NAME:reference turns its optimisations off"},
                   {"--threads", "N", &options->threads, "Threads of the built-in engine (default: all cores)"},
                   {"--prompt", "TEXT", &options->prompt,
                    "Let a language model continue this text, and print what it writes"},
                   {"--max-tokens", "N", &options->max_tokens, "The most tokens that it writes (128)"},
                   shape_flag(options->shapes)}},
                 {"Options", host_flags(options->host)},
                 data_flags(options->data)},
      .examples =
          "  opfit run model.onnx --data inputs.npz -o outputs.npz\n"
          "  opfit run model.tflite --on litert --data cat.jpg --prepare crop=256,imagenet\n"
          "  opfit run vad.onnx --data input=speech.wav --data sr=16000 --data state=0\n"
          "  opfit run llm.onnx --prompt 'The capital of France is'\n"
          "  opfit run decoder.onnx --encoder encoder.onnx --data speech.wav",
      .run =
          [options](bool json) {
            const RunResult result = run(*options);
            print_result(result, json);
            if (result.generated && !json) print_error(generation_summary(result));
            return 0;
          },
  };
}

}  // namespace opfit::cli
