#include "scaling/stated_preparation.h"

#include <algorithm>

#include "compile/avoid.h"
#include "compile/blocker.h"
#include "compile/cut.h"
#include "compile/edit.h"
#include "compile/import.h"
#include "compile/ports.h"
#include "data/prose.h"
#include "data/samples.h"
#include "formats/formats.h"
#include "formats/metadata.h"
#include "runtime/arrays.h"
#include "scaling/statement.h"

namespace opfit {
namespace {

using Statement = std::optional<PictureStatement>;

// An input of the model that gets the data.
struct Input {
  InputSpec spec;
  Content content = Content::other;
  bool calibrates = false;
  Statement by_layers;
  Statement by_encoding;
  Preprocessing built_in;  // by --mean, --scale and --reverse-channels
};

float of_channel(const Floats& numbers, size_t channel, float fallback) {
  return numbers.empty() ? fallback : numbers[channel % numbers.size()];
}

// What the new input takes, once the model itself does some of the work.
Statement before_built_in(Statement source, const Preprocessing& steps) {
  if (!steps.mean.empty() || !steps.scale.empty()) {
    const Floats mean = steps.mean.empty() ? Floats{0} : steps.mean;
    const Floats scale = steps.scale.empty() ? Floats{1} : steps.scale;
    Statement rest = pictures_by_normalization(mean, scale);
    if (!rest && source) {
      rest = PictureStatement{.mean = {}, .scale = {}};
      for (size_t c = 0; c < std::max({mean.size(), scale.size(), source->mean.size(), source->scale.size()}); ++c) {
        rest->scale.push_back(of_channel(source->scale, c, 1) / of_channel(scale, c, 1));
        rest->mean.push_back(of_channel(source->mean, c, 0) - of_channel(mean, c, 0) * rest->scale[c]);
      }
    }
    if (!rest) return std::nullopt;
    rest->origin = source ? source->origin + ", with --mean and --scale" : "--mean and --scale";
    rest->is_bgr = source && source->is_bgr;
    rest->geometry = source ? source->geometry : "";
    if (!source) return rest;  // the order of the channels is unknown, reversed or not
    source = rest;
  }
  if (source && steps.reverse_channels) {
    source->is_bgr = !source->is_bgr;
    std::ranges::reverse(source->mean);
    std::ranges::reverse(source->scale);
  }
  return source;
}

std::string numbers_text(Floats numbers) {
  if (std::ranges::count(numbers, numbers.front()) == std::ssize(numbers)) numbers.resize(1);
  Strings words;
  for (const float number : numbers) words.push_back(fmt::format("{:g}", number));
  return join(words, ",");
}

std::string scaling_steps(const PictureStatement& statement) {
  const std::string mean = numbers_text(statement.mean);
  return fmt::format("{}scale={}{}", mean == "0" ? "" : "mean=" + mean + ",", numbers_text(statement.scale),
                     statement.is_bgr ? ",bgr" : "");
}

// Works out the steps for each input.
class Completion {
 public:
  Completion(Path model, const Model& as_read, std::vector<Input> inputs, const Strings& given)
      : model_(std::move(model)), as_read_(as_read), inputs_(std::move(inputs)), given_(given) {
    for (const Input& input : inputs_) specs_.push_back(input.spec);
  }

  StatedPreparation result() {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!is_float(inputs_[i].spec.type.dtype) && inputs_[i].content == Content::picture) continue;  // it takes bytes
      if (inputs_[i].content == Content::picture) add_for_pictures(i);
      if (inputs_[i].content == Content::sound) add_for_sounds(i);
    }
    result_.prepare.insert(result_.prepare.end(), given_.begin(), given_.end());
    return result_;
  }

  bool lacks_scaling(size_t i) const {
    const Type& type = inputs_[i].spec.type;
    const bool is_like_pictures = is_float(type.dtype) && type.rank() >= 3 && picture_channels(specs_[i], {});
    return is_like_pictures && steps_for(i, specs_, given_).empty() && !statement(i, {});
  }

 private:
  Statement by_metadata(const std::string& input) const {
    const std::optional<PixelScaling> found = stated_scaling(as_read_, input);
    if (!found) return std::nullopt;
    return PictureStatement{.mean = found->mean,
                            .scale = found->scale,
                            .is_bgr = !found->is_rgb.value_or(true),
                            .origin = "the model's metadata"};
  }

  // A config describes the model's picture input. It does not apply to a mask beside that, nor to an input made by a
  // cut.
  Statement by_config(size_t i, int channels) const {
    const auto is_in_colour = [](const InputSpec& spec) { return picture_channels(spec, {}) == 3; };
    if (channels != 3 && std::ranges::any_of(specs_, is_in_colour)) return std::nullopt;
    const std::vector<Port>& own = as_read_.graph.inputs();
    if (std::ranges::find(own, specs_[i].name, &Port::name) == own.end()) return std::nullopt;
    return pictures_by_config(model_);
  }

  // The first layers take priority, since metadata or a config may be older than the preprocessing built into them.
  Statement statement(size_t i, const Preparation& asked) const {
    const Input& input = inputs_[i];
    const std::optional<int> channels = picture_channels(input.spec, asked);
    if (!channels) return std::nullopt;
    const auto suits = [&](const Floats& numbers) { return numbers.size() == 1 || std::ssize(numbers) == *channels; };
    for (const Statement& found :
         {input.by_layers, by_metadata(input.spec.name), by_config(i, *channels), input.by_encoding}) {
      if (found && suits(found->mean) && suits(found->scale)) return before_built_in(found, input.built_in);
    }
    return before_built_in(std::nullopt, input.built_in);
  }

  void add_for_pictures(size_t i) {
    const std::string given = steps_for(i, specs_, given_);
    const Preparation asked = Preparation::parse(given);
    if (asked.has_scaling() || !picture_channels(specs_[i], asked)) return;
    if (const Statement found = statement(i, asked)) {
      const bool adds_geometry = given.empty() && !found->geometry.empty();
      add(i, scaling_steps(*found) + (adds_geometry ? "," + found->geometry : ""), found->origin);
    } else if (inputs_[i].calibrates && given.empty()) {
      bad_input(
          "{} does not say how pictures are scaled for its input \"{}\", and a wrong guess would ruin the quantized "
          "model. Add the one that it was trained with:\n{}\nWith ,bgr after it, the channels are in OpenCV's order.",
          model_.string(), specs_[i].name, kScalingChoices);
    } else if (inputs_[i].calibrates) {
      // Otherwise verification would feed an 8-bit input the bytes as its stored values, and not as real ones.
      result_.prepare.push_back(specs_[i].name + "=scale=1");
    }
  }

  void add_for_sounds(size_t i) {
    const Preparation asked = Preparation::parse(steps_for(i, specs_, given_));
    const std::optional<SoundStatement> found = sounds_by_config(model_);
    if (!found) return;
    Strings steps;
    if (asked.rate == 0) steps.push_back(fmt::format("rate={}", found->rate));
    const bool is_open = !asked.has_scaling() && !asked.standardize && is_float(specs_[i].type.dtype);
    if (found->standardize && is_open) steps.emplace_back("standardize");
    // A model may have the spectrogram built in, and then takes a waveform.
    const auto is_long = [](Dim size) { return size.is_known() && size.value() > 1; };
    const Shape& shape = specs_[i].type.shape;
    const bool takes_features = shape.size() > 2 || std::ranges::count_if(shape, is_long) > 1;
    if (takes_features && !found->features.empty()) steps.push_back(found->features);
    if (!steps.empty()) add(i, join(steps, ","), found->origin);
  }

  void add(size_t i, const std::string& steps, const std::string& origin) {
    try {
      Preparation::parse(steps);
    } catch (const BadInput& fault) {
      bad_input("cannot prepare the data by {}: {}", origin, fault.what());
    }
    result_.prepare.push_back(specs_[i].name + "=" + steps);
    result_.notes.push_back(
        fmt::format("\"{}\" is fed with --prepare {}, going by {}.", specs_[i].name, steps, origin));
  }

  Path model_;
  const Model& as_read_;
  std::vector<Input> inputs_;
  InputSpecs specs_;
  const Strings& given_;
  StatedPreparation result_;
};

bool may_be_recordings(const Strings& sources, const DataOptions& data) {
  if (!data.encoder.empty()) return false;  // they are for that model
  return std::ranges::any_of(sources, [&](const std::string& source) {
    return !data.arrays.contains(source) && content_of(source) != Content::npy && content_of(source) != Content::npz &&
           !is_prose(source);
  });
}

// Records which inputs get pictures or sounds from `sources`. Returns whether any does.
bool find_recordings(std::vector<Input>& inputs, const Strings& sources, const DataOptions& data, bool calibrates) {
  if (!may_be_recordings(sources, data)) return false;
  InputSpecs specs;
  for (const Input& input : inputs) specs.push_back(input.spec);
  const std::vector<Content> contents = Samples::contents(specs, sources, data.prepare, tensors_in_memory(data));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (contents[i] == Content::other) continue;
    inputs[i].content = contents[i];
    inputs[i].calibrates = calibrates;
  }
  return std::ranges::count(contents, Content::other) != std::ssize(contents);
}

std::vector<Input> inputs_of(const InputSpecs& specs) {
  std::vector<Input> inputs;
  for (const InputSpec& spec : specs) inputs.push_back({spec});
  return inputs;
}

// Compiles a cut model as far as the edits to its inputs, and records what they then take.
void inspect_inputs(const PlannedModel& planned, Compiled cut, std::vector<Input>& inputs) {
  const CompileOptions& options = planned.options;
  Model& model = cut.model;
  const Blocker blocker{options.model_name, planned.target.format, cut.source.layer_count};
  blocker.check(import_model(model, with_avoided_ops(planned.target, options.avoid), options));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value input = model.graph.inputs().at(i).value;
    inputs[i].by_layers = pictures_by_first_layers(input);
    inputs[i].by_encoding = pictures_by_encoding(input);
  }
  const IoMap io_map = edit_interface(model, with_source_encodings(cut.io_map, model.graph), options.edits);
  const bool becomes_float = is_calibrated(options.quantize) || options.quantize == QuantizeMode::none;
  const InputSpecs specs = input_specs(model.graph, io_map);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const PortChange& change = io_map.inputs.at(i);
    inputs[i].spec = specs.at(i);
    inputs[i].built_in = change.preprocessing;
    if (becomes_float && !change.before.quantization.empty()) {
      inputs[i].spec.type = specs[i].type.with_dtype(DType::float32);
    }
  }
}

}  // namespace

StatedPreparation stated_preparation(const PlannedModel& model, const DataOptions& data,
                                     const Strings& calibration_sources) {
  if (!may_be_recordings(calibration_sources, data) && !may_be_recordings(data.sources, data)) return {data.prepare};

  Compiled cut = cut_only(copy_to_compile(model.source), model.options.edits);
  std::vector<Input> inputs = inputs_of(input_specs(cut.model.graph, cut.io_map));
  const bool verifies_on_them = find_recordings(inputs, data.sources, data, false);
  const bool calibrates_on_them = find_recordings(inputs, calibration_sources, data, true);
  if (!verifies_on_them && !calibrates_on_them) return {data.prepare};
  if (can_stay_as_read(cut.model, cut.reference, model.target, model.options)) return {data.prepare};
  inspect_inputs(model, std::move(cut), inputs);
  return Completion(model.path, model.source, inputs, data.prepare).result();
}

StatedPreparation stated_preparation(const ModelUnderTest& model, const DataOptions& data) {
  std::vector<Input> inputs = inputs_of(model.inputs);
  if (!find_recordings(inputs, data.sources, data, false)) return {data.prepare};
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].by_layers = pictures_by_first_layers(model.imported.graph.inputs().at(i).value);
  }
  const Model as_read = read_model(model.path);
  return Completion(model.path, as_read, inputs, data.prepare).result();
}

bool lacks_picture_scaling(const PlannedModel& model) {
  Compiled cut = cut_only(copy_to_compile(model.source), model.options.edits);
  std::vector<Input> inputs = inputs_of(input_specs(cut.model.graph, cut.io_map));
  inspect_inputs(model, std::move(cut), inputs);
  const Strings no_steps;
  const Completion completion(model.path, model.source, inputs, no_steps);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (completion.lacks_scaling(i)) return true;
  }
  return false;
}

}  // namespace opfit
