#include "debug/probe/sample.h"

#include <algorithm>

#include "formats/formats.h"
#include "support/words.h"

namespace opfit::probing {

std::unique_ptr<Sample> Sample::of(const Form& form, const Settings& settings, const Format& format, int opset,
                                   const std::function<bool(const std::string&)>& may_use) try {
  LowerOptions options{.opset = opset};
  options.why_illegal = [&](const Node& node) { return may_use(node.type) ? std::nullopt : std::optional(node.type); };
  SampleBuilder builder(format, options, settings);
  Model model;
  model.graph = builder.finish(form.make(builder));
  std::vector<Port> inputs = model.graph.inputs();
  std::erase_if(inputs, [](const Port& port) { return !port.value.is_used(); });
  model.graph.set_inputs(inputs);
  options.opset = opset_to_lower_for(format, model, opset);
  if (!lower(model, format, options).empty()) return nullptr;

  auto sample = std::make_unique<Sample>();
  StagedFiles files(sample->folder_.path() / fmt::format("probe{}", format.extension));
  format.exporter->write(model, files);
  files.commit();
  sample->path_ = files.destination();
  sample->model_ = read_model(sample->path_);
  return sample->model_.graph.size() == 1 && may_use(sample->op()) ? std::move(sample) : nullptr;
} catch (const Refusal&) {
  return nullptr;
}

std::optional<Aspect> Sample::find(std::string_view key) const {
  Aspect aspect{.node = model_.graph.nodes()[0]};
  for (const std::string& word : split_list(key, '.')) {
    const std::optional<Aspect> found = first_selected(aspect, word);
    if (!found) return std::nullopt;
    aspect = *found;
  }
  return aspect.values().empty() ? std::nullopt : std::optional(aspect);
}

}  // namespace opfit::probing
