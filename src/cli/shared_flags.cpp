#include "cli/shared_flags.h"

#include "report/quantize.h"
#include "support/platform/system.h"
#include "support/words.h"

namespace opfit::cli {

Flag model_argument(std::string& model) {
  return {"MODEL", "", &model, "An .onnx, .tflite, .xml, .pb, .h5, .keras or .pt2 file, or a SavedModel", true};
}

Flag shape_flag(std::vector<std::string>& shapes) {
  return {"--shape", "NAME=1,3,224,224", &shapes,
          "Fix an input's shape; ? stays dynamic. LABEL=N fixes a named dimension of all"};
}

Flag report_flag(std::string& path) {
  return {"--report", "R.html", &path, "Also write a page with the graph and every layer"};
}

Flag avoid_flag(std::vector<std::string>& avoid) {
  return {"--avoid", "OP|NODE", &avoid, "Treat these ops, layers or modules as unsupported"};
}

Flag memory_limit_flag(std::string& limit) {
  return {"--memory-limit", "SIZE", &limit, "The RAM of a microcontroller, such as 256k or 2MB"};
}

FlagGroup data_flags(DataOptions& data) {
  return {
      "Data",
      {{"--data", "[NAME=]PATH", &data.sources,
        "Inputs: .npz, .npy, numbers, text, a picture, a sound, a point cloud, or a folder.\n"
        "NAME=NUMBER fills an input. Without data, inputs are seeded"},
       {"--prepare", "[NAME=]STEPS", &data.prepare,
        "How a picture becomes a tensor; by default resized, RGB, and scaled\n"
        "as the model says, else 0 to 255. Steps:\n"
        "resize, crop[=SIDE], letterbox[=topleft], fill=N, filter=NAME, size=HxW,\n"
        "rgb, bgr, nchw, nhwc, mean=A[,B,C], scale=A[,B,C], imagenet, bits=8|16.\n"
        "For a sound: rate=HZ, standardize, log-mel.\n"
        "For a point cloud: nuscenes, voxel=X,Y,Z, range=..., zyx"},
       {"--tokenizer", "PATH", &data.tokenizer, "Turns text into tokens (default: tokenizer.json beside the model)"},
       {"--encoder", "MODEL", &data.encoder, "For a decoder such as Whisper's: the model that gets the data first"}}};
}

std::vector<Flag> host_flags(HostOptions& host) {
  return {{"--via", "COMMAND", &host.via, "Run the runtime under test on another machine, as with 'ssh pi'"},
          {"--timeout", "SECONDS", &host.timeout, "How long a runtime may take to load or run a model (600)"}};
}

FlagGroup verify_flags(VerifyOptions& verify) {
  if (is_stderr_a_terminal()) {
    verify.progress = [](const std::string& stage, size_t done, size_t total) {
      print_error(progress_bar("verifying " + stage, done, total));
    };
  }
  FlagGroup group = {
      "Verifying",
      {{"--on", "RUNTIME", &verify.on,
        "The runtime under test, with its optimisations; by default the file's own:\n"
        "builtin, onnxruntime, litert, openvino, tvm, tflite-micro,\n"
        "tensorflow, keras, torch, or a compiler: qnn, rknn, vela, NAME@CHIP"},
       {"--against", "RUNTIME", &verify.against, "The reference's runtime, with its optimisations off"},
       {"--tolerance", "X", &verify.tolerance, "The relative difference allowed (float 1e-3, quantized 0.1)"},
       {"--samples", "N", &verify.samples, "The most samples to take from --data (16)"}}};
  for (const Flag& flag : host_flags(verify.host)) group.flags.push_back(flag);
  return group;
}

void add_input_shapes(const std::string& input_shapes, EditOptions& edit) {
  const std::vector<std::string> shapes = split_list(input_shapes, ':');
  const std::vector<std::string> names = split_list(join(edit.start_at, ","));
  if (shapes.size() != names.size() && !(names.empty() && shapes.size() == 1)) {
    throw Error(Error::Cause::bad_input, fmt::format("--input_shapes has {}, but --input_arrays has {}",
                                                     counted(shapes.size(), "shape"), counted(names.size(), "name")));
  }
  for (size_t i = 0; i < shapes.size(); ++i)
    edit.shapes.push_back(names.empty() ? shapes[i] : names[i] + "=" + shapes[i]);
}

FlagGroup edit_flags(EditOptions& edit) {
  return {"Editing",
          {shape_flag(edit.shapes),
           {"--loader", "NAME", &edit.loader, "ultralytics: give the ports and metadata the form that YOLO() expects"},
           {"--batch", "N", &edit.batch, "Fix the batch size of every input"},
           {"--signature", "KEY", &edit.signature, "Take this signature, and no other"},
           {"--start-at,--input_arrays", "A,B", &edit.start_at, "Start at these tensors or layers"},
           {"--stop-at,--output_arrays", "C,D", &edit.stop_at, "Stop at these tensors or layers"},
           {"--freeze", "NAME=VALUES", &edit.frozen, "Turn an input into a constant"},
           {"--channels-last", "", &edit.channels_last, "Make the images among the inputs and outputs NHWC"},
           {"--layout", "NAME=FROM[->TO]", &edit.layouts, "Name a port's axes, such as nchw, and perhaps reorder them"},
           {"--reverse-channels", "", &edit.reverse_channels, "Build in a swap of RGB and BGR"},
           {"--mean", "[NAME=]A[,B,C]", &edit.means, "Build in a subtraction, after the swap"},
           {"--scale", "[NAME=]A[,B,C]", &edit.scales, "Build in a division, after the subtraction"},
           {"--io-type", "TYPE", &edit.io_type, "The type of the inputs and outputs: int8, uint8, int16 or float32"},
           {"--kv-cache", "N|ports|stateful", &edit.kv_cache,
            "Give a decoder's caches N slots, or make them ports or state"},
           {"--prefill", "N", &edit.prefill, "With N slots: the tokens that the prefill entry point takes (64)"}}};
}

}  // namespace opfit::cli
