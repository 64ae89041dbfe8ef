#pragma once

#include <cstdint>
#include <vector>

namespace opfit {

// Finds the minimum cut between the source and the sink of a flow network.
class MinCut {
 public:
  static constexpr int kSource = 0;
  static constexpr int kSink = 1;
  static constexpr int64_t kUnbounded = int64_t{1} << 62;

  int add_vertex();
  void add_edge(int from, int to, int64_t capacity);  // counts if `from` is on the source's side and `to` is not

  // Whether each vertex is on the source's side. Among cuts of equal cost, `largest` picks the one with the largest
  // source side; otherwise the one with the smallest.
  std::vector<bool> solve(bool largest);

 private:
  static constexpr int kNoEdge = -1;
  struct Edge {
    int to;
    int next;  // the next edge that leaves the same vertex
    int64_t spare;
  };

  std::vector<int> distances(int start, bool backwards) const;
  void saturate_shortest_paths(std::vector<int> levels);

  std::vector<Edge> edges_;                              // edge i ^ 1 is the reverse of edge i
  std::vector<int> first_leaving_ = {kNoEdge, kNoEdge};  // for each vertex
};

}  // namespace opfit
