#include "runtime/registry.h"

#include <algorithm>
#include <deque>

#include "runtime/builtin.h"
#include "support/words.h"

namespace opfit {
namespace {

std::deque<RuntimeDefinition>& runtimes() {
  static std::deque<RuntimeDefinition> all = {
      {.name = "builtin", .calls_entry_points = true, .load = load_builtin},
      {.name = "onnxruntime", .formats = {"onnx"}, .default_for = {"onnx"}},
      {.name = "litert", .formats = {"tflite"}, .default_for = {"tflite"}, .calls_entry_points = true},
      {.name = "openvino",
       .formats = {"openvino", "onnx", "tflite", "tensorflow", "saved_model"},
       .default_for = {"openvino"},
       .stands_in_for = {"tensorflow", "saved_model"}},
      {.name = "tvm", .formats = {"onnx", "tflite"}, .fixed_size_formats = {"tflite"}},
      {.name = "tflite-micro", .formats = {"tflite"}, .fixed_size_formats = {"tflite"}},
      {.name = "qnn", .formats = {"onnx"}, .fixed_size_formats = {"onnx"}},
      {.name = "rknn", .formats = {"onnx"}, .fixed_size_formats = {"onnx"}},
      {.name = "vela", .formats = {"tflite"}, .fixed_size_formats = {"tflite"}},
      {.name = "tensorflow",
       .formats = {"tensorflow", "saved_model"},
       .default_for = {"tensorflow", "saved_model"},
       .calls_entry_points = true},
      {.name = "keras", .formats = {"keras"}, .default_for = {"keras"}, .builds_every_layer = true},
      {.name = "torch", .formats = {"torch"}, .default_for = {"torch"}, .builds_every_layer = true},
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
  if ((parts.size() != 1 && !has_mode) || !find_runtime(parts[0])) no_such_runtime(text);
  return {parts[0], has_mode ? parts[1] == "reference" : reference};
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
