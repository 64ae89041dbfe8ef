#include "opfit/inspect.h"

#include <algorithm>

#include "api/describe.h"
#include "api/errors.h"
#include "compile/report.h"
#include "formats/formats.h"
#include "passes/passes.h"

namespace opfit {
namespace {

constexpr size_t kLongestDetail = 100;

std::vector<std::pair<std::string, std::string>> details_of(const Model& model) {
  std::vector<std::pair<std::string, std::string>> details;
  for (const Attribute& extra : model.extras) {
    if (std::holds_alternative<Tensor>(extra.value)) continue;
    const auto* text = std::get_if<std::string>(&extra.value);
    const std::string value = text ? *text : to_string(extra);
    if (!value.empty() && value.size() <= kLongestDetail) details.emplace_back(extra.name, value);
  }
  return details;
}

// Some formats declare no types for their outputs. Importing works them out.
void learn_output_types(Model& model) {
  const Values outputs = model.graph.output_values();
  if (std::ranges::none_of(outputs, [](Value x) { return x.dtype() == DType::unknown; })) return;
  Model copy = model.clone();
  attempt([&] {
    importer_of(model.origin).import_ops(copy, {});
    for (size_t i = 0; i < std::min(outputs.size(), copy.graph.outputs().size()); ++i) {
      if (outputs[i].dtype() == DType::unknown) outputs[i].data().type = copy.graph.outputs()[i].value.type();
    }
    return Values{};
  });
}

}  // namespace

InspectResult inspect(const InspectOptions& options) try {
  const bool imported = options.graph == "core" || options.graph == "simplified";
  if (!imported && !options.graph.empty() && options.graph != "file") {
    bad_input("--graph takes file, core or simplified, not \"{}\"", options.graph);
  }
  Model model = read_model(options.model);
  learn_output_types(model);
  InspectResult result{.model = describe(model, options.model), .details = details_of(model)};
  if (imported) result.not_imported = describe(importer_of(model.origin).import_ops(model, {}));
  if (options.graph == "simplified") simplify(model.graph);
  if (!options.graph.empty()) result.graph = to_string(model.graph);
  return result;
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
