// Ultralytics chooses a back end by a file's name, and each back end expects a form of its own.

#include <algorithm>

#include "compile/edit.h"
#include "formats/formats.h"
#include "loaders/loader.h"
#include "loaders/ultralytics_export.h"
#include "support/platform/paths.h"
#include "support/words.h"

namespace opfit {
namespace {

struct Backend {
  std::string_view extension;
  std::string_view folder_ending;  // set if it opens a folder, in which it reads metadata.yaml
  bool is_channels_last = false;
  bool takes_integers = false;  // ports of int8 and int16
  bool takes_bytes = false;     // pixels from 0 to 255
  bool resizes = false;         // it can feed a dynamic input
};

constexpr Backend kLiteRt{.extension = ".tflite", .is_channels_last = true, .takes_integers = true};
constexpr Backend kOnnx{.extension = ".onnx", .resizes = true};
constexpr Backend kOpenVino{.extension = ".xml", .folder_ending = "_openvino_model", .resizes = true};
constexpr Backend kRockchip{.extension = ".rknn", .folder_ending = "_rknn_model", .takes_bytes = true};

Path folder_of(const Path& file) { return normal_path(file).parent_path(); }

bool is_in_its_folder(const Path& file, const Backend& backend) {
  return folder_of(file).filename().string().ends_with(backend.folder_ending);
}

const Backend& backend_for(const ConvertOptions& flags, const Profile& target) {
  if (extension_of(flags.device_file) == kRockchip.extension) return kRockchip;
  for (const Backend* backend : {&kLiteRt, &kOnnx, &kOpenVino}) {
    if (backend->extension == format_of(target.format).extension) return *backend;
  }
  bad_input("Ultralytics does not load {} files", target.format);
}

// The loader opens the first model that it finds in the folder.
void check_folder(const Path& file, const Backend& backend) {
  if (!is_in_its_folder(file, backend)) {
    bad_input("Ultralytics loads a {} file only from a folder whose name ends in {}; write it to {}{}/{}",
              backend.extension, backend.folder_ending, file.stem().string(), backend.folder_ending,
              file.filename().string());
  }
  std::error_code absent;
  for (const Path& entry : entries_of(folder_of(file), absent)) {
    if (extension_of(entry) != backend.extension || entry.filename() == file.filename()) continue;
    bad_input("Ultralytics might load {} in place of the result; remove it, or choose another folder", entry.string());
  }
}

void check_flags(const ConvertOptions& flags, const Backend& backend, const Edits& edits) {
  const auto forbid = [](bool is_given, std::string_view flag) {
    if (is_given) bad_input("--loader ultralytics decides the inputs and outputs, so it does not go with {}", flag);
  };
  forbid(!edits.start_at.empty() || !edits.stop_at.empty(), "a cut");
  forbid(!edits.means.empty() || !edits.scales.empty(), "--mean or --scale");
  forbid(edits.reverse_channels, "--reverse-channels");
  forbid(!edits.layouts.empty(), "--layout");
  forbid(edits.channels_last && !backend.is_channels_last, "--channels-last for this format");
  forbid(flags.calibration.split_outputs, "--split-outputs");
  const bool is_signed_integer = edits.io_dtype == DType::int8 || edits.io_dtype == DType::int16;
  forbid(is_integer(edits.io_dtype) && !(is_signed_integer && backend.takes_integers),
         "--io-type " + flags.edit.io_type);
}

void set_layouts(const UltralyticsExport& model, const Backend& backend, const Graph& graph, Edits& edits) {
  edits.channels_last = false;
  if (model.is_channels_last == backend.is_channels_last) return;
  const Layout first{"nchw", "nchw"};
  const Layout last{"nhwc", "nhwc"};
  Strings images{model.input.input};
  if (model.masks) images.push_back(graph.outputs().at(*model.masks).name);
  for (const std::string& port : images)
    edits.layouts.push_back({port, model.is_channels_last ? last : first, model.is_channels_last ? first : last});
}

// A row for each detection holds the number of a class, which cannot share eight bits with fractions.
void set_port_type(const UltralyticsExport& model, const Backend& backend, DType now, Profile& target,
                   CompileOptions& options) {
  const DType allowed = backend.takes_integers && !model.is_end_to_end ? DType::int8 : DType::float32;
  if (is_integer(target.quantization.boundary)) target.quantization.boundary = allowed;
  if (options.edits.io_dtype != DType::unknown || now == DType::float32 || now == allowed) return;
  const bool stays_quantized = now == DType::uint8 && options.quantize == QuantizeMode::keep;
  options.edits.io_dtype = stays_quantized ? allowed : DType::float32;
}

// A mask is the sum of prototypes times weights, so the weights can shrink if the prototypes grow. They then leave
// enough levels to the boxes and the scores, with which they share a scale.
void shrink_mask_weights(const UltralyticsExport& model, Floats& factors, Edits& edits) {
  constexpr float kShrinkage = 8;
  const auto first = static_cast<ptrdiff_t>(model.boxes->first_mask_weight);
  std::fill(factors.begin() + first, factors.end(), 1 / kShrinkage);
  edits.output_factors.push_back(
      {*model.masks, model.is_channels_last ? 3 : 1, Floats(factors.size() - first, kShrinkage)});
}

void set_units(const UltralyticsExport& model, bool wants_fractions, bool shares_a_scale, Edits& edits) {
  const UltralyticsExport::Boxes& boxes = *model.boxes;
  Floats factors(boxes.in_pixels.size(), 1);
  for (size_t i = 0; i < factors.size() && wants_fractions != boxes.are_fractions; ++i)
    factors[i] = wants_fractions ? 1 / boxes.in_pixels[i] : boxes.in_pixels[i];
  if (model.masks && wants_fractions && !boxes.are_fractions && shares_a_scale)
    shrink_mask_weights(model, factors, edits);
  if (std::ranges::count(factors, 1.0F) < std::ssize(factors))
    edits.output_factors.push_back({boxes.output, boxes.axis, factors});
}

Strings notes_without_loader(const Model& source, const Profile& target) {
  const bool is_same_form = source.origin == target.format;
  if (is_same_form || !is_ultralytics_export(source)) return {};
  return {"This is an export by Ultralytics. For a result that YOLO() reads rightly, add --loader ultralytics."};
}

}  // namespace

ConvertOptions with_loader_paths(ConvertOptions flags) {
  if (flags.edit.loader.empty()) return flags;
  if (lowercase(flags.edit.loader) != "ultralytics")
    bad_input("--loader takes ultralytics, not \"{}\"", flags.edit.loader);
  if (const Path inside = Path(flags.output) / "model"; is_in_its_folder(inside, kOpenVino)) {
    std::string name = folder_of(inside).filename().string();
    name.resize(name.size() - kOpenVino.folder_ending.size());
    flags.output = (Path(flags.output) / ((name.empty() ? "model" : name) + ".xml")).string();
  }
  const bool has_device_folder = !flags.device_file.empty() && is_in_its_folder(flags.device_file, kRockchip);
  flags.make_folders = flags.make_folders || has_device_folder || is_in_its_folder(flags.output, kOpenVino);
  return flags;
}

std::string output_for_loader(const std::string& stem, Dialect format) {
  const std::string_view extension = format_of(format).extension;
  return stem + std::string(extension == kOpenVino.extension ? kOpenVino.folder_ending : extension);
}

LoaderPlan plan_for_loader(const ConvertOptions& flags, const Model& source, Profile& target, CompileOptions& options) {
  if (flags.edit.loader.empty()) return {.notes = notes_without_loader(source, target)};
  const Backend& backend = backend_for(flags, target);
  const Path file = &backend == &kRockchip ? flags.device_file : flags.output;
  Edits& edits = options.edits;
  check_flags(flags, backend, edits);
  if (!backend.folder_ending.empty()) check_folder(file, backend);
  const UltralyticsExport model = read_export(source, options);

  edits.are_ports_settled = true;
  set_layouts(model, backend, source.graph, edits);
  set_port_type(model, backend, source.graph.inputs()[0].value.dtype(), target, options);
  if (backend.takes_bytes) edits.scales = {{.numbers = {255}}};
  const bool is_int8 = options.quantize == QuantizeMode::int8 ||
                       (options.quantize == QuantizeMode::keep && target.quantization.required);
  const bool has_int8_fractions = &backend == &kRockchip && is_int8 && !model.is_end_to_end;
  if (model.boxes) {
    const bool shares_a_scale = is_int8 && !model.is_end_to_end && has_integer_outputs(target, options);
    set_units(model, &backend == &kLiteRt || has_int8_fractions, shares_a_scale, edits);
  }

  LoaderPlan plan{.preparation = model.boxes ? "letterbox,fill=114" : "crop,filter=pillow-linear"};
  const bool takes_any_size = backend.resizes && edits.output_factors.empty() && target.fallback == Fallback::none;
  if (model.is_dynamic && !takes_any_size) {
    edits.shapes = {model.input};
    plan.notes.push_back(fmt::format("The pictures are now of a fixed size, {}x{}.", model.height, model.width));
  }
  const bool has_folder = !backend.folder_ending.empty();
  if (has_folder) {
    plan.sidecar = {file.parent_path() / "metadata.yaml",
                    metadata_as_yaml(model, model.is_dynamic && takes_any_size, has_int8_fractions)};
  }
  if (backend.takes_bytes) {
    plan.notes.push_back(fmt::format(
        "YOLO() is to load the folder of {}. {} is only what that was compiled from, and takes pixels from 0 to 255.",
        file.string(), flags.output));
  }
  return plan;
}

void check_for_loader(const ConvertOptions& flags, const Compiled& compiled, const Profile& target) {
  if (flags.edit.loader.empty()) return;
  const Backend& backend = backend_for(flags, target);
  if (target.fallback == Fallback::one_segment && keypoints_lack_visibility(compiled.model)) {
    decline(
        "Ultralytics would misread the keypoints, which have 2 numbers: its back end for the Edge TPU expects 3. "
        "Leave out --loader, and decode the output yourself");
  }
  const Graph& graph = compiled.model.graph;
  const Value input = graph.inputs().at(0).value;
  for (const std::vector<Port>* ports : {&graph.inputs(), &graph.outputs()}) {
    for (const Port& port : *ports) {
      const DType dtype = port.value.dtype();
      const bool is_scaled = backend.takes_integers && (dtype == DType::int8 || dtype == DType::int16);
      // The back end for the Edge TPU goes by the input's type alone.
      const bool is_like_input = target.fallback != Fallback::one_segment || is_float(dtype) == input.is_float();
      if ((dtype == DType::float32 || is_scaled) && is_like_input) continue;
      decline("Ultralytics would misread \"{}\", which is {} while the input is {}. Add --io-type float32", port.name,
              dtype, input.dtype());
    }
  }
}

}  // namespace opfit
