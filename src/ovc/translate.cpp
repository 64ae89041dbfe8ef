#include "ovc/translate.h"

#include <algorithm>
#include <map>

#include "data/prepare.h"
#include "formats/formats.h"
#include "support/platform/paths.h"
#include "support/words.h"

namespace opfit::ovc {
namespace {

constexpr size_t kNowhere = std::string::npos;

// An entry of a list such as "a[1,2],b(3)" or "[1,2],[3]".
struct Entry {
  std::string name;
  std::optional<std::string> inside;  // the brackets
};

Entry parse_entry(const std::string& text) {
  if (!text.ends_with(']') && !text.ends_with(')')) return {text};
  const size_t open = text.rfind(text.ends_with(']') ? '[' : '(');
  if (open == kNowhere) bad_input("\"{}\" closes a bracket that it does not open", text);
  return {std::string(trimmed(text.substr(0, open))), text.substr(open + 1, text.size() - open - 2)};
}

std::string element_type(const std::string& name) {
  const std::map<std::string, std::string> types = {{"f64", "float64"}, {"f32", "float32"}, {"f16", "float16"},
                                                    {"i64", "int64"},   {"i32", "int32"},   {"i8", "int8"},
                                                    {"u8", "uint8"},    {"boolean", "bool"}};
  const auto found = types.find(lowercase(name));
  if (found == types.end())
    bad_input("--input: {{{}}} is not one of f64, f32, f16, i64, i32, i8, u8 and boolean", name);
  return found->second;
}

bool truth(const std::string& text, std::string_view flag) {
  const std::string word = lowercase(text);
  for (const char* yes : {"true", "t", "yes", "y", "on", "1"}) {
    if (word == yes) return true;
  }
  for (const char* no : {"false", "f", "no", "n", "off", "0"}) {
    if (word == no) return false;
  }
  bad_input("{} takes True or False, not \"{}\"", flag, text);
}

Model read_named(const std::string& model) {
  if (model.empty()) bad_input("name the model to convert, as --input_model MODEL");
  return read_model(model);
}

// Without the extension of a file, or the last slash of a folder.
std::string name_of_model(const Path& model) {
  const Path path = normal_path(model);
  return (path.has_filename() ? path : path.parent_path()).stem().string();
}

class Translation {
 public:
  // With `names_are_nodes`, an inner name among the inputs is a node that is kept, as in mo. Otherwise it is a tensor.
  Translation(const std::string& model, bool names_are_nodes)
      : source_(read_named(model)), names_are_nodes_(names_are_nodes) {
    options.model = model;
    for (const Port& port : source_.graph.inputs()) inputs_.push_back(port.name);
  }

  void add_inputs(const std::string& text) {
    const Strings entries = split_list(text);
    Strings names;
    for (size_t i = 0; i < entries.size(); ++i) {
      const size_t arrow = entries[i].find("->");
      std::string rest = entries[i].substr(0, arrow);
      std::string type;
      if (const size_t open = rest.rfind('{'), close = rest.rfind('}'); open < close && close != kNowhere) {
        type = element_type(rest.substr(open + 1, close - open - 1));
        rest.erase(open, close - open + 1);
      }
      const Entry entry = parse_entry(rest);
      const std::string name = entry.name.empty() ? input_at(i, entries.size(), "--input") : input_named(entry.name);
      if (entry.inside) add_shape(name, *entry.inside);
      if (!type.empty()) options.edit.types.push_back(name + "=" + type);
      if (arrow != kNowhere) options.edit.frozen.push_back(name + "=" + entries[i].substr(arrow + 2));
      names.push_back(name);
    }
    if (names.empty()) return;
    // Naming only some of the model's own inputs neither cuts nor reorders.
    const auto is_own = [&](const std::string& name) { return std::count(inputs_.begin(), inputs_.end(), name) > 0; };
    if (names.size() == inputs_.size() || !std::all_of(names.begin(), names.end(), is_own))
      options.edit.start_at = names;
    inputs_ = names;
  }

  void add_shapes(const std::string& text) {
    const Strings entries = split_list(text);
    if (!entries.empty() && !options.edit.shapes.empty())
      bad_input("give shapes in --input or in --input_shape, not both");
    for (size_t i = 0; i < entries.size(); ++i) {
      const Entry entry = parse_entry(entries[i]);
      if (!entry.inside || !entry.name.empty()) bad_input("--input_shape takes [1,3,224,224],..., not \"{}\"", text);
      add_shape(input_at(i, entries.size(), "--input_shape"), *entry.inside);
    }
  }

  Strings per_input_numbers(const std::string& text, std::string_view flag) const {
    const Strings entries = split_list(text);
    Strings assignments;
    float previous = std::numeric_limits<float>::lowest();
    for (size_t i = 0; i < entries.size(); ++i) {
      const Entry entry = parse_entry(entries[i]);
      if (!entry.inside || entry.name.empty() != parse_entry(entries[0]).name.empty()) {
        bad_input("{} takes [a,b,c], or NAME[a,b,c] for each input, not \"{}\"", flag, text);
      }
      const float first = parse_floats(*entry.inside, flag)[0];
      if (entry.name.empty() && first < previous) {
        bad_input("{}: mo would sort these groups by their first number; name the inputs, as NAME[a,b,c]", flag);
      }
      previous = first;
      assignments.push_back((entry.name.empty() ? input_at(i, entries.size(), flag) : input_named(entry.name)) + "=" +
                            *entry.inside);
    }
    return assignments;
  }

  // "nchw", "[n,c,h,w]" or "in(nhwc->nchw),out(nc)", by port.
  std::map<std::string, std::string> layouts(const std::string& text, std::string_view flag) const {
    const Strings entries = split_list(text);
    std::map<std::string, std::string> by_port;
    for (size_t i = 0; i < entries.size(); ++i) {
      Entry entry = entries[i].ends_with(')') ? parse_entry(entries[i]) : Entry{"", entries[i]};
      if (entry.name.empty()) {
        entry.name = input_at(i, entries.size(), flag);
      } else if (!is_output(entry.name)) {
        entry.name = input_named(entry.name);
      }
      by_port[entry.name] = *entry.inside;
    }
    return by_port;
  }

  // What opfit calls the tensor that a flag names as an input. In TensorFlow a node and its first output share a name.
  std::string input_named(const std::string& name) const {
    if (source_.origin.id != "tensorflow" && source_.origin.id != "saved_model") return name;
    if (name.ends_with(":0")) return name.substr(0, name.size() - 2);
    const std::vector<Node*> nodes = source_.graph.nodes();
    const auto node = std::ranges::find(nodes, name, &Node::name);
    if (!names_are_nodes_ || node == nodes.end() || std::ranges::count(source_.graph.inputs(), name, &Port::name) > 0)
      return name;
    Values fed = (*node)->inputs;
    std::erase_if(fed, [](Value x) { return !x || x.is_constant(); });
    if (fed.size() > 1)
      bad_input("the node \"{0}\" has several inputs; name one as 0:{0}, or its output as {0}:0", name);
    return fed.empty() ? name : fed[0].name();
  }

  const Strings& inputs() const { return inputs_; }

  ConvertOptions options;

 private:
  bool is_output(const std::string& name) const {
    return std::ranges::count(source_.graph.outputs(), name, &Port::name) +
               std::ranges::count(options.edit.stop_at, name) >
           0;
  }

  std::string input_at(size_t index, size_t count, std::string_view flag) const {
    if (count != inputs_.size()) {
      bad_input("{} has {} without a name, but there are {}: {}", flag, counted(count, "value"),
                counted(inputs_.size(), "input"), join(inputs_, ", "));
    }
    return inputs_[index];
  }

  void add_shape(const std::string& name, const std::string& sizes) {
    if (sizes.find("..") != kNowhere) {
      bad_input("the shape [{}] of \"{}\" has bounds, which opfit cannot keep; write ? for a dynamic size", sizes,
                name);
    }
    options.edit.shapes.push_back(name + "=" + sizes);
  }

  Model source_;
  bool names_are_nodes_;
  Strings inputs_;
};

void add_layouts(Translation& translation, const MoOptions& flags) {
  if (!flags.layout.empty() && (!flags.source_layout.empty() || !flags.target_layout.empty())) {
    bad_input("--layout cannot go with --source_layout or --target_layout");
  }
  auto layouts = flags.layout.empty() ? translation.layouts(flags.source_layout, "--source_layout")
                                      : translation.layouts(flags.layout, "--layout");
  for (const auto& [port, target] : translation.layouts(flags.target_layout, "--target_layout")) {
    if (!layouts.contains(port)) bad_input("--target_layout needs a --source_layout for \"{}\"", port);
    layouts[port] += "->" + target;
  }
  for (const auto& [port, layout] : layouts) translation.options.edit.layouts.push_back(port + "=" + layout);
}

bool compresses(const MoOptions& flags) {
  const std::string type = lowercase(flags.data_type);
  const bool is_half = type == "fp16" || type == "half";
  if (!type.empty() && !is_half && type != "fp32" && type != "float") {
    bad_input("--data_type takes FP16 or FP32, not \"{}\"", flags.data_type);
  }
  if (!flags.compress_to_fp16.empty()) return truth(flags.compress_to_fp16, "--compress_to_fp16");
  return type.empty() || is_half;
}

}  // namespace

ConvertOptions to_convert_options(const OvcOptions& options) {
  if (options.input.find("->") != kNowhere) bad_input("--input: ovc cannot freeze an input with ->; `opfit mo` can");
  Translation translation(options.input_model, false);
  translation.add_inputs(options.input);
  ConvertOptions& result = translation.options;
  result.edit.stop_at = split_list(options.output);
  if (options.compress_to_fp16.empty() || truth(options.compress_to_fp16, "--compress_to_fp16"))
    result.quantize = "fp16";

  Path output = options.output_model;
  std::error_code ignored;
  if (!output.has_filename() || std::filesystem::is_directory(output, ignored))
    output /= name_of_model(options.input_model);
  result.output = output.extension() == ".xml" ? output.string() : output.string() + ".xml";
  result.make_folders = true;
  return result;
}

ConvertOptions to_convert_options(const MoOptions& options) {
  if (!options.input_model.empty() && !options.saved_model_dir.empty())
    bad_input("give either --input_model or --saved_model_dir, not both");
  if (!options.saved_model_tags.empty() && options.saved_model_tags != "serve") {
    bad_input("--saved_model_tags {} cannot be honoured: opfit reads the graph that is tagged serve",
              options.saved_model_tags);
  }
  const std::string& model = options.saved_model_dir.empty() ? options.input_model : options.saved_model_dir;
  Translation translation(model, true);
  const std::string framework = lowercase(options.framework);
  if (!framework.empty() && framework != "onnx" && framework != "tflite" && framework != "tf") {
    bad_input("--framework {} cannot be honoured: opfit reads {}", options.framework, read_format_names("and"));
  }
  ConvertOptions& result = translation.options;
  EditOptions& edit = result.edit;
  if (!options.scale.empty()) {
    if (!options.scale_values.empty()) bad_input("--scale cannot go with --scale_values");
    if (!parse_number(options.scale)) bad_input("--scale takes one number, not \"{}\"", options.scale);
  }
  translation.add_inputs(options.input);
  translation.add_shapes(options.input_shape);
  for (const std::string& entry : split_list(options.freeze_placeholder_with_value)) {
    const size_t arrow = entry.find("->");
    if (arrow == kNowhere) bad_input("--freeze_placeholder_with_value takes NAME->VALUE, not \"{}\"", entry);
    edit.frozen.push_back(translation.input_named(entry.substr(0, arrow)) + "=" + entry.substr(arrow + 2));
  }
  edit.stop_at = split_list(options.output);
  edit.batch = options.batch;
  edit.means = translation.per_input_numbers(options.mean_values, "--mean_values");
  edit.scales = translation.per_input_numbers(options.scale_values, "--scale_values");
  for (const std::string& input : translation.inputs()) {
    const auto freezes = [&](const std::string& entry) { return entry.starts_with(input + "="); };
    if (options.scale.empty() || std::any_of(edit.frozen.begin(), edit.frozen.end(), freezes)) continue;
    edit.scales.push_back(input + "=" + options.scale);
  }
  edit.reverse_channels = options.reverse_input_channels;
  add_layouts(translation, options);
  if (compresses(options)) result.quantize = "fp16";

  const std::string name = options.model_name.empty() ? name_of_model(model) : options.model_name;
  result.output = (Path(options.output_dir) / (name + ".xml")).string();
  result.make_folders = true;
  return result;
}

}  // namespace opfit::ovc
