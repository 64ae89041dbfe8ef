#pragma once

#include "target/profile.h"

namespace opfit {

// One broken limit.
struct Finding {
  std::string reason;  // "strides are [1,1,4,1]; edgetpu allows only 1"
  Evidence evidence;
};

// The legality check: every limit that one of the format's nodes breaks, with the nodes in its bodies.
std::vector<Finding> findings(const Profile& profile, const Node& node);
std::optional<std::string> why_illegal(const Profile& profile, const Node& node);  // the findings as one text
// The same for a float node, as if it were already quantized to int8.
std::optional<std::string> why_illegal_once_quantized(const Profile& profile, const Node& node);

enum class Place : uint8_t {
  target,
  refused,     // it breaks a limit
  downstream,  // on the CPU only because it depends on a refused layer
};

struct PlacedLayer {
  const Node* node;
  Place place = Place::target;
  std::vector<Finding> findings;  // a downstream layer may have some too, which would show once it is reached
};

struct Placement {
  std::vector<PlacedLayer> layers;  // the main graph's, in its order
  bool runs = true;                 // false if the model is rejected as a whole, or would give wrong numbers
};

// Where the target would run each layer of a graph as it was read, or lowered.
Placement place_layers(const Profile& profile, const Graph& graph);

}  // namespace opfit
