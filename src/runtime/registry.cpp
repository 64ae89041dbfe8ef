#include "runtime/registry.h"

#include <algorithm>
#include <deque>

#include "runtime/builtin.h"
#include "runtime/vendor_compiler.h"
#include "support/words.h"

namespace opfit {
namespace {

// The versions are those that the targets' profiles were drawn from.
const VendorCompiler& qnn() {
  static const VendorCompiler compiler{
      .title = "Qualcomm's compiler and emulator for Hexagon NPUs, as a provider of ONNX Runtime",
      .default_chip = "57",
      .score_step = 4e-3,  // after a convolution; alone, its sigmoid is five times finer
      .pip_arguments = {{"onnxruntime-qnn==2.7.0", "onnxruntime==1.32.0"}},
      .installed_bytes = 550'000'000,
      .needs = "Python 3.11 or later, on Linux with glibc 2.35 or later",
      .is_only_for_linux = true,
      .licence =
          "The provider is under the MIT licence. Qualcomm's libraries are under its proprietary AI Stack License, "
          "which is Qualcomm_LICENSE.pdf in the package. It allows development and benchmarks. It forbids reverse "
          "engineering, passing the libraries on alone, and some uses, such as social scoring and some biometrics. "
          "You also promise not to assert your own rights against them. This is only a summary."};
  return compiler;
}

const VendorCompiler& rknn() {
  static const VendorCompiler compiler{
      .title = "Rockchip's RKNN-Toolkit2, with its simulator",
      .default_chip = "rk3588",
      // The toolkit asks for the OpenCV that needs a desktop's libraries. Most of the size is PyTorch's.
      .pip_arguments = {{"--no-deps", "rknn-toolkit2==2.5.0"},
                        {"torch==2.4.0", "numpy==1.26.4", "onnx==1.18.0", "onnxruntime==1.26.0", "protobuf==4.25.4",
                         "opencv-python-headless<4.12", "setuptools<80", "scipy", "psutil", "ruamel.yaml", "tqdm",
                         "fast-histogram"}},
      .installed_bytes = 5'400'000'000,
      .needs = "Python 3.11 or 3.12, on Linux",
      .is_only_for_linux = true,
      .licence =
          "Rockchip's proprietary RKNN SDK License, which is the file LICENSE at github.com/airockchip/rknn-toolkit2. "
          "Installing is accepting it. It is free for developing and testing software for Rockchip's products, and "
          "forbids reverse engineering. This is only a summary."};
  return compiler;
}

const VendorCompiler& vela() {
  static const VendorCompiler compiler{.title = "Arm's compiler for Ethos-U NPUs",
                                       .default_chip = "ethos-u55-256",
                                       .has_simulator = false,
                                       .pip_arguments = {{"ethos-u-vela==5.2.0"}},
                                       .installed_bytes = 120'000'000,
                                       .needs = "Python 3.10 or later",
                                       .licence = "Apache 2.0"};
  return compiler;
}

std::deque<RuntimeDefinition>& runtimes() {
  static std::deque<RuntimeDefinition> all = {
      {.name = "builtin", .calls_entry_points = true, .load = load_builtin},
      {.name = "onnxruntime",
       .formats = {"onnx"},
       .default_for = {"onnx"},
       .module = "onnxruntime",
       .packages = {"onnxruntime", "onnxruntime-gpu"}},
      {.name = "litert",
       .formats = {"tflite"},
       .default_for = {"tflite"},
       .calls_entry_points = true,
       .module = "ai_edge_litert",
       .packages = {"ai-edge-litert", "tflite-runtime"}},
      {.name = "openvino",
       .formats = {"openvino", "onnx", "tflite", "tensorflow", "saved_model"},
       .default_for = {"openvino"},
       .stands_in_for = {"tensorflow", "saved_model"},
       .module = "openvino",
       .packages = {"openvino"}},
      {.name = "tvm",
       .formats = {"onnx", "tflite"},
       .fixed_size_formats = {"tflite"},
       .module = "tvm",
       .packages = {"apache-tvm"}},
      {.name = "tflite-micro",
       .formats = {"tflite"},
       .fixed_size_formats = {"tflite"},
       .module = "tflite_micro",
       .packages = {"tflite-micro"}},
      {.name = "tensorflow",
       .formats = {"tensorflow", "saved_model"},
       .default_for = {"tensorflow", "saved_model"},
       .calls_entry_points = true,
       .module = "tensorflow",
       .packages = {"tensorflow", "tensorflow-cpu"}},
      {.name = "keras",
       .formats = {"keras"},
       .default_for = {"keras"},
       .builds_every_layer = true,
       .module = "keras",
       .packages = {"keras"}},
      {.name = "torch",
       .formats = {"torch"},
       .default_for = {"torch"},
       .builds_every_layer = true,
       .module = "torch",
       .packages = {"torch"}},
      {.name = "qnn",
       .formats = {"onnx"},
       .fixed_size_formats = {"onnx"},
       .compiler = &qnn(),
       .module = "onnxruntime_qnn",
       .packages = {"onnxruntime-qnn"}},
      {.name = "rknn",
       .formats = {"onnx"},
       .fixed_size_formats = {"onnx"},
       .compiler = &rknn(),
       .module = "rknn.api",
       .packages = {"rknn-toolkit2"}},
      {.name = "vela",
       .formats = {"tflite"},
       .fixed_size_formats = {"tflite"},
       .compiler = &vela(),
       .module = "ethosu.vela.vela",
       .packages = {"ethos-u-vela"}},
  };
  return all;
}

const RuntimeDefinition* find_runtime(std::string_view name) {
  const auto found = std::ranges::find(runtimes(), name, &RuntimeDefinition::name);
  return found == runtimes().end() ? nullptr : &*found;
}

[[noreturn]] void no_such_runtime(std::string_view text) {
  bad_input("\"{}\" is not a runtime; the runtimes are {}", text, join(runtime_names(), ", "));
}

bool lists(const Strings& ids, Dialect format) { return std::ranges::find(ids, format.id) != ids.end(); }

}  // namespace

bool RuntimeDefinition::reads(Dialect format) const { return formats.empty() || lists(formats, format); }

bool RuntimeDefinition::can_resize(Dialect format) const { return !lists(fixed_size_formats, format); }

Strings runtime_names() {
  Strings names;
  for (const RuntimeDefinition& runtime : runtimes()) names.push_back(runtime.name);
  return names;
}

void register_runtime(RuntimeDefinition runtime) {
  if (find_runtime(runtime.name)) bad_input("there is a runtime \"{}\" already", runtime.name);
  runtimes().push_back(std::move(runtime));
}

Runtime Runtime::parse(std::string_view text, bool reference) {
  const Strings parts = split_list(lowercase(text), ':');
  const bool has_mode = parts.size() == 2 && (parts[1] == "reference" || parts[1] == "deployed");
  if (parts.size() != 1 && !has_mode) no_such_runtime(text);
  const size_t at = parts[0].find('@');
  const RuntimeDefinition* found = find_runtime(parts[0].substr(0, at));
  if (!found) no_such_runtime(text);
  Runtime runtime{found->name, has_mode ? parts[1] == "reference" : reference};
  if (found->compiler) {
    runtime.chip = at == std::string::npos ? found->compiler->default_chip : parts[0].substr(at + 1);
  } else if (at != std::string::npos) {
    bad_input("{} is no compiler for an NPU, so it takes no chip", found->name);
  }
  return runtime;
}

Runtime Runtime::default_for(Dialect format, bool reference) {
  for (const RuntimeDefinition& runtime : runtimes()) {
    if (lists(runtime.default_for, format)) return {runtime.name, reference};
  }
  return {.reference = reference};
}

std::optional<Runtime> Runtime::stand_in_for(Dialect format) {
  for (const RuntimeDefinition& runtime : runtimes()) {
    if (lists(runtime.stands_in_for, format)) return Runtime{runtime.name, true};
  }
  return std::nullopt;
}

const RuntimeDefinition& Runtime::definition() const {
  const RuntimeDefinition* found = find_runtime(name);
  if (!found) no_such_runtime(name);
  return *found;
}

}  // namespace opfit
