#include "api/convert_defaults.h"

#include <algorithm>

#include "formats/common/quantized_layer.h"
#include "formats/onnx/defaults.h"
#include "formats/onnx/onnx.h"
#include "verify/model_under_test.h"

namespace opfit {
namespace {

// One number, such as a threshold, and not a part of a layer's weights.
bool is_setting(Value x) {
  return x.constant().count() == 1 &&
         std::ranges::none_of(x.users(), [](const Node* user) { return is_quantized_layer(*user); });
}

// Whether every layer can still be imported if it may not look at the defaults.
bool imports_with_defaults_hidden(const Conversion& conversion) {
  Model copy = conversion.model.clone();
  onnx::hide_defaults(copy.graph, [](Value) { return true; });
  const ImportOptions options{.same_format = true, .may_stay = onnx::hides_default};
  return conversion.format.importer->import_ops(copy, options).empty();
}

std::string frozen_note(const Strings& names, std::string_view reason) {
  constexpr size_t kShown = 3;
  if (names.size() == 1)
    return fmt::format("The input \"{}\" is now a constant with its default value: {}.", names[0], reason);
  Strings shown;
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i) shown.push_back('"' + names[i] + '"');
  const std::string more = names.size() > kShown ? fmt::format(" and {} more", names.size() - kShown) : "";
  return fmt::format("The inputs {}{} are now constants with their default values: {}.", join(shown, ", "), more,
                     reason);
}

}  // namespace

void settle_defaults(Conversion& conversion) {
  if (conversion.model.origin != onnx::kDialect) return;
  const ConvertOptions& options = conversion.options;
  const auto freeze_unless = [&](const std::function<bool(Value)>& stays, std::string_view reason) {
    const Strings frozen = onnx::hide_defaults(conversion.model.graph, stays);
    if (!frozen.empty()) conversion.model.notes.push_back(frozen_note(frozen, reason));
  };
  const auto never = [](Value) { return false; };

  if (conversion.format.dialect != onnx::kDialect) {
    return freeze_unless(never, fmt::format("{} has no inputs with a default", conversion.format.dialect));
  }
  if (conversion.quantize_mode.starts_with("int")) return freeze_unless(never, "calibrated ranges hold for no other");
  if (!conversion.quantize_mode.empty()) return freeze_unless(is_setting, "only constants can change their precision");

  const bool needs_every_layer = options.opset != 0 || !options.target.empty() || !options.avoid.empty();
  std::optional<bool> may_stay;  // worked out only for a model that has defaults
  freeze_unless(
      [&](Value) {
        if (!may_stay) may_stay = !needs_every_layer || imports_with_defaults_hidden(conversion);
        return *may_stay;
      },
      "some layers can be rewritten only with constants");
}

}  // namespace opfit
