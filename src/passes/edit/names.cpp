#include "passes/edit/names.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "passes/edit.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr size_t kSuggestions = 5;
constexpr size_t kComparedLength = 256;

// The edit distance from `typed` to the closest substring of `name`. People omit scopes, and mistype the rest.
size_t edits_to_part(std::string_view typed, std::string_view name) {
  std::vector<size_t> edits(typed.size() + 1);
  std::iota(edits.begin(), edits.end(), size_t{0});
  size_t fewest = edits.back();
  for (const char letter : name) {
    size_t diagonal = 0;
    for (size_t i = 1; i < edits.size(); ++i) {
      const size_t replaced = diagonal + (typed[i - 1] == letter ? 0 : 1);
      diagonal = edits[i];
      edits[i] = std::min({replaced, edits[i] + 1, edits[i - 1] + 1});
    }
    fewest = std::min(fewest, edits.back());
  }
  return fewest;
}

size_t port_index(const std::vector<Port>& ports, std::string_view what, std::string_view name) {
  Strings names;
  for (const Port& port : ports) names.push_back(port.name);
  if (name.empty()) {
    if (ports.size() == 1) return 0;
    bad_input("the model has {}, so name one: {}", counted(std::ssize(ports), what), join(names, ", "));
  }
  const Port* found = find_port(ports, name);
  if (found == nullptr) no_such_name(what, name, names);
  return found - ports.data();
}

}  // namespace

void no_such_name(std::string_view what, std::string_view name, const Strings& known) {
  const std::string typed = lowercase(name.substr(0, kComparedLength));
  std::set<std::tuple<size_t, size_t, std::string_view>> ranked;
  for (const std::string& each : known) {
    if (!each.empty()) ranked.emplace(edits_to_part(typed, lowercase(each)), each.size(), each);
    if (ranked.size() > kSuggestions) ranked.erase(std::prev(ranked.end()));
  }
  Strings nearest;
  for (const auto& entry : ranked) nearest.push_back(fmt::format("\"{}\"", std::get<std::string_view>(entry)));
  if (nearest.empty()) bad_input("the model has no {} named \"{}\"", what, name);
  bad_input("the model has no {} named \"{}\"; nearest: {}", what, name, join(nearest, ", "));
}

bool has_further_name(const Attributes& extras, std::string_view name) {
  return std::ranges::count(extras.texts("names"), name) > 0;
}

const Port* find_port(const std::vector<Port>& ports, std::string_view name) {
  auto found = std::ranges::find(ports, name, &Port::name);
  if (found == ports.end()) {
    found = std::ranges::find_if(ports, [&](const Port& port) {
      return has_further_name(port.extras, name) || has_further_name(port.value.data().extras, name);
    });
  }
  if (found == ports.end()) {  // TFLite joins the names of a layer and its tensor
    found =
        std::ranges::find_if(ports, [&](const Port& port) { return port.name.ends_with(fmt::format(";{}", name)); });
  }
  return found == ports.end() ? nullptr : &*found;
}

size_t input_index(const Graph& graph, std::string_view name) { return port_index(graph.inputs(), "input", name); }

size_t output_index(const Graph& graph, std::string_view name) { return port_index(graph.outputs(), "output", name); }

}  // namespace opfit
