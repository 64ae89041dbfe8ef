#include "formats/tensorflow/restored.h"

#include <set>

#include "formats/tensorflow/read_tensor.h"
#include "support/limits.h"
#include "support/lists.h"

namespace opfit::tensorflow {
namespace {

class Tracer {
 public:
  explicit Tracer(Library& library) : library_(library) {}

  // `arguments` has the name in the main graph of each of the function's arguments.
  void trace(const Function& function, Strings pending, const std::map<std::string, std::string>& arguments,
             int depth) {
    require(depth <= limits::kNesting, "its functions are nested more than {} deep", limits::kNesting);
    steps_ += std::ssize(function.nodes) + 1;
    require(steps_ <= 2 * limits::kNodes, "it is too large with its functions inlined");
    const NodeIndex index(function);
    const auto outer_name = [&](const Endpoint& tensor) {
      const std::string name = source_of(tensor, index).node;
      if (depth == 0) return name;
      return arguments.contains(name) ? arguments.at(name) : std::string();
    };
    for (const Endpoint& result : function.results) pending.push_back(result.node);
    for (std::set<std::string> seen; !pending.empty();) {
      const std::string name = std::move(pending.back());
      pending.pop_back();
      if (!index.has(name) || !seen.insert(name).second) continue;
      const NodeDef& node = index.at(name);
      pending.insert(pending.end(), node.after.begin(), node.after.end());
      for (const Endpoint& input : node.inputs) pending.push_back(input.node);

      if (const Function* called = library_.called_by(node)) {
        std::map<std::string, std::string> passed;
        for (size_t i = 0; i < called->arguments.size(); ++i) {
          passed[called->arguments[i].node] = outer_name(checked_at(node.inputs, i, "the arguments of a call"));
        }
        trace(*called, called->effects, passed, depth + 1);
      } else if ((node.op == "Assign" || node.op == "AssignVariableOp") && node.inputs.size() == 2) {
        if (const auto key = key_of(source_of(node.inputs[1], index), index)) keys[outer_name(node.inputs[0])] = *key;
      }
    }
  }

  std::map<std::string, std::string> keys;

 private:
  static Endpoint source_of(Endpoint tensor, const NodeIndex& index) {
    for (int step = 0; step < limits::kNesting && index.has(tensor.node); ++step) {
      const NodeDef& node = index.at(tensor.node);
      if (node.op != "Identity" || node.inputs.empty()) break;
      tensor = node.inputs[0];
    }
    return tensor;
  }

  std::optional<std::string> key_of(const Endpoint& value, const NodeIndex& index) {
    if (!index.has(value.node)) return std::nullopt;
    const NodeDef& restore = index.at(value.node);
    if (restore.op != "RestoreV2" || restore.inputs.size() != 3) return std::nullopt;
    const Strings& slices = strings_of(index.at(restore.inputs[2].node));
    if (value.index < std::ssize(slices) && !slices[value.index].empty()) return "";
    return checked_at(strings_of(index.at(restore.inputs[1].node)), value.index, "the names of the variables");
  }

  const Strings& strings_of(const NodeDef& constant) {
    const auto [found, is_new] = strings_.try_emplace(&constant);
    if (is_new) found->second = read_strings(constant.tensor);
    return found->second;
  }

  Library& library_;
  std::map<const NodeDef*, Strings> strings_;
  int64_t steps_ = 0;
};

}  // namespace

std::map<std::string, std::string> restored_keys(GraphDef& graph, const std::string& restore_node) {
  Tracer tracer(graph.library);
  tracer.trace(graph.main, {restore_node}, {}, 0);
  return std::move(tracer.keys);
}

}  // namespace opfit::tensorflow
