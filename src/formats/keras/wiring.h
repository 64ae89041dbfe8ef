#pragma once

#include <map>
#include <set>

#include "formats/keras/config.h"

namespace opfit::keras {

// Calls `visit` on each object that has `key`, in the order in which Keras flattens a structure.
template <class Structure, class Visit>
void for_each_tagged(Structure& value, const char* key, const Visit& visit) {
  if (value.is_object() && value.size() == 1 && value.contains(key)) return visit(value);
  if (!value.is_structured()) return;
  for (Structure& part : value) for_each_tagged(part, key, visit);
}

// An output of one call of a layer, by positions within a model.
struct Reference {
  size_t layer, call, output;
};

using CallId = std::pair<size_t, size_t>;  // a layer, and one of its calls

// How the layers of a Functional model are connected.
class Wiring {
 public:
  Wiring(const Layer& model, int version);

  Reference resolve(const Json& history, bool is_port = false) const;  // of [layer's name, call, output]
  size_t output_count(size_t layer, size_t call) const;                // up to the last that is read
  // The calls that the outputs need, in the order in which Keras runs them: the farthest from the outputs first.
  std::vector<CallId> schedule() const;

  std::vector<size_t> inputs;
  std::vector<Reference> outputs;

 private:
  std::vector<CallId> sources_of(const CallId& id) const;
  std::vector<CallId> sources_first() const;
  Reference note(const Reference& read);

  const Layer& model_;
  int version_;
  std::map<std::string, size_t> positions_;
  std::set<std::string> counted_from_zero_;
  std::map<CallId, size_t> output_counts_;
};

}  // namespace opfit::keras
