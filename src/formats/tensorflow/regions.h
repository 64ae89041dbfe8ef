#pragma once

#include "formats/tensorflow/graph_def.h"

namespace opfit::tensorflow {

// TensorFlow 1 has no subgraphs. A condition sends tensors through Switch nodes into two branches, which Merge nodes
// join, and a loop is a cycle in a frame, between Enter and Exit nodes. This works out which region each node lies in.
class Regions {
 public:
  enum class Kind : uint8_t { outermost, if_false, if_true, frame };
  struct Region {
    Kind kind = Kind::outermost;
    size_t parent = 0;
    int depth = 0;
    Endpoint predicate;          // of a branch. The true branch's number is the false branch's plus 1
    std::vector<size_t> merges;  // of a frame, its loop variables; of a false branch, the condition's results
    std::optional<size_t> loop_condition;
  };
  static constexpr size_t kOutermost = 0;

  Regions(const Function& function, const NodeIndex& index);

  const Region& operator[](size_t region) const { return regions_[region]; }
  size_t of_node(size_t node) const { return of_node_[node]; }
  size_t rank_of(size_t node) const { return ranks_[node]; }  // higher than the ranks of the nodes that it reads
  size_t of_tensor(const Endpoint& tensor) const;
  bool lies_in(size_t inner, size_t outer) const;       // true too if they are the same
  std::optional<size_t> joined_by(size_t merge) const;  // the false branch, if the node is a condition's Merge

 private:
  void place(size_t position);
  size_t child(size_t parent, Kind kind, const Endpoint& key);
  Endpoint source_of(Endpoint predicate) const;

  const Function& function_;
  const NodeIndex& index_;
  std::vector<Region> regions_{1};
  std::vector<size_t> of_node_;
  std::vector<size_t> ranks_;
  std::map<size_t, size_t> false_branches_;  // of each condition's Switch nodes
  std::map<std::tuple<size_t, Kind, Endpoint>, size_t> children_;
};

bool is_op(const NodeDef& node, std::string_view op);  // that op, or its twin for references, such as RefSwitch

}  // namespace opfit::tensorflow
