#include "loaders/ultralytics_export.h"

#include <algorithm>
#include <cmath>

#include "compile/compile.h"
#include "engine/engine.h"
#include "formats/common/json.h"
#include "formats/formats.h"
#include "formats/metadata.h"
#include "passes/passes.h"

namespace opfit {
namespace {

constexpr size_t kBoxNumbers = 4;

Json literal(const Metadata& metadata, const char* key) { return parse_literal(value_of(metadata, key)); }

int64_t number_at(const Json& value, const std::string& pointer, int64_t fallback) {
  const Json number = part_at(value, pointer);
  return number.is_number_integer() && number > 0 ? number.get<int64_t>() : fallback;
}

class ExportReader {
 public:
  ExportReader(const Model& as_read, const CompileOptions& options)
      : source_(as_read), options_(options), found_{.metadata = metadata_of(as_read)} {}

  UltralyticsExport read() && {
    const Metadata& metadata = found_.metadata;
    found_.task = value_of(metadata, "task");
    const Strings tasks{"detect", "segment", "pose", "obb", "classify"};
    if (std::ranges::count(tasks, found_.task) == 0)
      refuse(fmt::format("its task is \"{}\", and not one of {}", found_.task, join(tasks, ", ")));
    if (value_of(metadata, "head") == "RTDETRDecoder") refuse("it is an RT-DETR, and not a YOLO");
    found_.is_end_to_end = literal(metadata, "end2end") == true || part_at(literal(metadata, "args"), "/nms") == true;

    Model model = cut_only(copy_to_compile(source_), with_fixed_picture()).model;
    const bool is_imported = importer_of(model.origin).import_ops(model, {}).empty();
    if (found_.task == "classify") return std::move(found_);
    find_outputs(model.graph);
    // Ultralytics writes fractions only to TFLite, but a conversion may have taken either kind anywhere.
    const bool are_usual = source_.origin.id == "tflite" && (found_.is_channels_last || !found_.is_end_to_end);
    found_.boxes->are_fractions = (is_imported ? gives_fractions(model.graph) : std::nullopt).value_or(are_usual);
    return std::move(found_);
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    bad_input("--loader ultralytics cannot be used with {}: {}", options_.model_name, cause);
  }

  Edits with_fixed_picture() {
    Edits edits = options_.edits;
    const Model cut = cut_only(copy_to_compile(source_), edits).model;
    if (cut.graph.inputs().size() != 1 || cut.graph.inputs()[0].value.rank() != 4)
      refuse("it should have one input, which is a batch of pictures");
    const Port& input = cut.graph.inputs()[0];
    check_scaling(input);

    const Dim channels = number_at(literal(found_.metadata, "channels"), "", 3);
    found_.is_channels_last = input.value.dim(3) == channels && input.value.dim(1) != channels;
    found_.is_dynamic = !input.value.type().is_static();
    const Json size = literal(found_.metadata, "imgsz");
    const size_t height_axis = found_.is_channels_last ? 1 : 2;
    Ints sizes{1, channels.value(), channels.value(), channels.value()};
    sizes[height_axis] = number_at(size, "/0", 0);
    sizes[height_axis + 1] = number_at(size, "/1", 0);
    for (int axis = 0; axis < 4; ++axis) {
      if (input.value.dim(axis).is_known()) sizes[axis] = input.value.dim(axis).value();
    }
    if (std::ranges::count(sizes, 0) > 0) refuse("its metadata does not give the size of its pictures; add --shape");
    found_.height = sizes[height_axis];
    found_.width = sizes[height_axis + 1];
    found_.input = {input.name, sizes};
    if (found_.is_dynamic) edits.shapes = {found_.input};
    return edits;
  }

  void check_scaling(const Port& input) const {
    const std::optional<PixelScaling> scaling = stated_scaling(source_, input.name);
    if (!scaling || !input.value.is_float()) return;
    const auto are_all = [](const Floats& numbers, float wanted) {
      return std::ranges::all_of(numbers, [&](float number) { return std::abs(number - wanted) < 0.01F; });
    };
    if (!are_all(scaling->mean, 0) || !are_all(scaling->scale, 255) || !scaling->is_rgb.value_or(true))
      refuse("it no longer takes RGB from 0 to 1, which is what the loader gives. Start from the original export");
  }

  void find_outputs(const Graph& graph) {
    const std::vector<Port>& outputs = graph.outputs();
    const auto with_rank = [&](int rank) {
      const auto found = std::ranges::find(outputs, rank, [](const Port& port) { return port.value.rank(); });
      return found == outputs.end() ? std::nullopt : std::optional<size_t>(found - outputs.begin());
    };
    const bool has_masks = found_.task == "segment";
    const std::optional<size_t> boxes = with_rank(3);
    if (has_masks) found_.masks = with_rank(4);
    const int axis = found_.is_end_to_end ? 2 : 1;
    if (outputs.size() != (has_masks ? 2U : 1U) || !boxes || (has_masks && !found_.masks) ||
        !outputs[*boxes].value.dim(axis).is_known()) {
      refuse(fmt::format("its outputs are not those of the task \"{}\". Start from the original export", found_.task));
    }

    const auto count = static_cast<size_t>(outputs[*boxes].value.dim(axis).value());
    // A score and a class, or a score for each class.
    const size_t extras = kBoxNumbers + (found_.is_end_to_end ? 2 : literal(found_.metadata, "names").size());
    const auto step = static_cast<size_t>(number_at(literal(found_.metadata, "kpt_shape"), "/1", 0));
    const bool adds_up = has_masks               ? count > extras
                         : found_.task == "pose" ? count > extras && step >= 2 && (count - extras) % step == 0
                                                 : count == extras + (found_.task == "obb" ? 1 : 0);
    if (!adds_up)
      refuse(fmt::format("its output is {}, which does not go with its metadata", outputs[*boxes].value.type()));

    Floats in_pixels(count, 1);
    const auto mark_point = [&](size_t at) {
      in_pixels[at] = static_cast<float>(found_.width);
      in_pixels[at + 1] = static_cast<float>(found_.height);
    };
    mark_point(0);
    mark_point(2);
    for (size_t at = extras; found_.task == "pose" && at < count; at += step) mark_point(at);
    found_.boxes = {*boxes, axis, in_pixels, has_masks ? extras : count};
  }

  // Whatever the weights, candidates lie all over the picture, so a run on a blank one shows the unit. Nothing if the
  // model has removed them all.
  std::optional<bool> gives_fractions(Graph& graph) const try {
    remove_quantization(graph);
    const Tensor grey = Tensor::full(graph.inputs()[0].value.dtype(), found_.input.sizes, 0.5);
    const Tensor output = Engine(graph).run({grey}).at(found_.boxes->output);
    const Tensor rows = found_.is_end_to_end ? output : output.transposed(Perm(Ints{0, 2, 1}));
    const Floats numbers = rows.floats();
    const bool has_corners = found_.is_end_to_end && found_.task != "obb";
    float farthest = 0;
    for (size_t at = 0; at < numbers.size(); at += found_.boxes->in_pixels.size())
      farthest = std::max(farthest, has_corners ? (numbers[at] + numbers[at + 2]) / 2 : numbers[at]);
    if (farthest == 0) return std::nullopt;
    return farthest < std::sqrt(static_cast<float>(found_.width)) / 2;
  } catch (const Refusal&) {
    return std::nullopt;
  }

  const Model& source_;
  const CompileOptions& options_;
  UltralyticsExport found_;
};

}  // namespace

bool is_ultralytics_export(const Model& as_read) try {
  const Metadata metadata = metadata_of(as_read);
  return metadata.contains("task") && metadata.contains("stride") && literal(metadata, "names").is_structured();
} catch (const Refusal&) {
  return false;
}

bool keypoints_lack_visibility(const Model& exported) {
  const Metadata metadata = metadata_of(exported);
  return value_of(metadata, "task") == "pose" && number_at(literal(metadata, "kpt_shape"), "/1", 0) == 2;
}

UltralyticsExport read_export(const Model& as_read, const CompileOptions& options) {
  if (!is_ultralytics_export(as_read)) {
    bad_input(
        "{} lacks Ultralytics' metadata, which gives the task and the class names. Export it with `yolo export "
        "format=onnx`, and convert that file",
        options.model_name);
  }
  return ExportReader(as_read, options).read();
}

std::string metadata_as_yaml(const UltralyticsExport& model, bool is_dynamic, bool has_int8_fractions) {
  Json entries = Json::object();
  for (const char* key : {"description", "author", "date", "version", "license", "docs", "task", "head"}) {
    if (model.metadata.contains(key)) entries[key] = value_of(model.metadata, key);
  }
  for (const char* key : {"stride", "channels", "names", "kpt_shape", "kpt_names", "end2end"}) {
    if (const Json value = literal(model.metadata, key); !value.is_null()) entries[key] = value;
  }
  entries["batch"] = model.input.sizes[0];
  entries["imgsz"] = {model.height, model.width};
  entries["args"] = {{"dynamic", is_dynamic}, {"nms", part_at(literal(model.metadata, "args"), "/nms") == true}};
  if (has_int8_fractions) entries["args"]["quantize"] = 8;

  std::string text;
  for (const auto& entry : entries.items()) text += fmt::format("{}: {}\n", entry.key(), json_text(entry.value()));
  return text;
}

}  // namespace opfit
