#include "formats/metadata.h"

#include <algorithm>

#include "formats/formats.h"
#include "formats/metadata_conventions.h"
#include "formats/metadata_edits.h"

namespace opfit {
namespace {

bool describes_file(const Metadata::value_type& entry) {
  return std::ranges::any_of(metadata_conventions(), [&](const MetadataSupport* convention) {
    return convention->describes_file(entry.first);
  });
}

void note_changes(const Metadata& before, const Metadata& after, Strings& notes) {
  Strings updated;
  Strings dropped;
  for (const auto& [key, value] : after) {
    if (value != value_of(before, key)) updated.push_back(key);
  }
  for (const auto& [key, value] : before) {
    if (!after.contains(key)) dropped.push_back(key);
  }
  if (!updated.empty()) notes.push_back(fmt::format("Metadata updated to suit the result: {}.", join(updated, ", ")));
  if (!dropped.empty()) notes.push_back(fmt::format("Metadata dropped as no longer true: {}.", join(dropped, ", ")));
}

}  // namespace

Metadata metadata_of(const Model& model) {
  const MetadataSupport* support = format_of(model.origin).metadata;
  return support != nullptr ? support->read(model) : Metadata();
}

std::optional<PixelScaling> stated_scaling(const Model& as_read, std::string_view input_name) try {
  const std::vector<Port>& inputs = as_read.graph.inputs();
  const auto input = std::ranges::find(inputs, input_name, &Port::name);
  if (input == inputs.end()) return std::nullopt;
  return scaling_of_input(metadata_of(as_read), input - inputs.begin());
} catch (const Refusal&) {
  return std::nullopt;
}

void carry_metadata(Model& model, Dialect format, const ModelEdit& edit) try {
  const bool is_same_format = format == model.origin;
  if (is_same_format && !changes_anything(edit)) return;  // the writer copies it as it was read

  Metadata source = metadata_of(model);
  std::erase_if(source, describes_file);
  const MetadataSupport* from = format_of(model.origin).metadata;
  const MetadataSupport* to = format_of(format).metadata;
  if (!is_same_format && from != nullptr) source = without_convention(source, *from, edit.source);
  if (to == nullptr) {
    if (!source.empty())
      model.notes.push_back(fmt::format("The metadata is left out: {} has no place for it.", format));
    return;
  }
  const Metadata edited = after_edits(source, edit);
  to->store(model, with_convention(edited, *to, edit.result));
  note_changes(source, edited, model.notes);
} catch (const Refusal& fault) {
  if (const MetadataSupport* to = format_of(format).metadata) to->store(model, {});
  model.notes.push_back(fmt::format("The metadata is left out, because it is damaged: {}.", fault.what()));
}

}  // namespace opfit
