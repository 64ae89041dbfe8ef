#pragma once

#include "target/profile.h"

namespace opfit {

// One broken limit.
struct Finding {
  std::string reason;  // "strides are [1,1,4,1]; edgetpu allows only 1"
  Evidence evidence;
};

// What the target holds against one of its format's nodes, those in its bodies included.
std::vector<Finding> findings(const Profile& profile, const Node& node);
std::optional<std::string> why_illegal(const Profile& profile, const Node& node);  // all of them, in one sentence
// What would be left of that once a float node were quantized.
std::optional<std::string> why_illegal_once_quantized(const Profile& profile, const Node& node);

enum class Place : uint8_t {
  target,
  refused,     // a cause
  downstream,  // on the CPU only because of a cause before it
};

struct PlacedLayer {
  const Node* node;
  Place place = Place::target;
  std::vector<Finding> findings;  // a downstream layer may have some too, which would show once it is reached
};

struct Placement {
  std::vector<PlacedLayer> layers;  // the main graph's, in its order
  bool runs = true;                 // false if the model is rejected as a whole, or would give wrong numbers

  bool fits() const;
};

// Where the target would run each layer of a graph as it was read, or lowered.
Placement place_layers(const Profile& profile, const Graph& graph);

}  // namespace opfit
