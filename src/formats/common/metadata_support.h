#pragma once

#include "formats/common/model_edit.h"

namespace opfit {

// What a model's metadata says, in whichever format's convention.
struct MetadataFacts {
  Strings class_names;
  std::optional<PixelScaling> scaling;  // of the first input
};

// How a format stores metadata, and its convention: the keys in which its own software looks for class names and for
// the scaling of pictures. Members that have a default are optional.
struct MetadataSupport {
  Metadata (*read)(const Model& model);                   // refuses damaged metadata
  void (*store)(Model& model, const Metadata& metadata);  // puts it where Exporter::write finds it

  // Adds the convention's keys for those facts that the metadata has only in another form.
  void (*add_facts)(Metadata& metadata, const MetadataFacts& facts,
                    const PortShapes& ports) = [](Metadata&, const MetadataFacts&, const PortShapes&) {};
  // The keys that `add_facts` may add, in the groups in which it adds them.
  std::vector<Strings> (*added_keys)() = [] { return std::vector<Strings>(); };

  // Keys travel with a model from format to format. So the members below are called for models of every format.

  int precedence = 0;  // where conventions disagree, the highest is believed
  Strings (*class_names)(const Metadata& metadata) = [](const Metadata&) { return Strings(); };
  std::optional<PixelScaling> (*scaling)(const Metadata& metadata, size_t input) = [](const Metadata&, size_t) {
    return std::optional<PixelScaling>();
  };
  // Corrects the convention's keys after the model's ports have changed, and drops those that cannot be corrected.
  void (*follow_edit)(Metadata& metadata, const ModelEdit& edit) = [](Metadata&, const ModelEdit&) {};
  // Whether a key tells how one file was made or stored, and so must not be copied to another.
  bool (*describes_file)(std::string_view key) = [](std::string_view) { return false; };
};

}  // namespace opfit
