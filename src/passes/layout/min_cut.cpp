#include "passes/layout/min_cut.h"

#include <algorithm>
#include <utility>

namespace opfit {
namespace {

constexpr int kUnreached = -1;

}  // namespace

int MinCut::add_vertex() {
  first_leaving_.push_back(kNoEdge);
  return static_cast<int>(first_leaving_.size()) - 1;
}

void MinCut::add_edge(int from, int to, int64_t capacity) {
  if (capacity == 0 || from == to || from == kSink || to == kSource) return;
  edges_.push_back({to, std::exchange(first_leaving_[from], static_cast<int>(edges_.size())), capacity});
  edges_.push_back({from, std::exchange(first_leaving_[to], static_cast<int>(edges_.size())), 0});
}

std::vector<int> MinCut::distances(int start, bool backwards) const {
  std::vector<int> result(first_leaving_.size(), kUnreached);
  std::vector<int> queue{start};
  result[start] = 0;
  for (size_t i = 0; i < queue.size(); ++i) {
    for (int edge = first_leaving_[queue[i]]; edge != kNoEdge; edge = edges_[edge].next) {
      const int next = edges_[edge].to;
      if (edges_[backwards ? edge ^ 1 : edge].spare == 0 || result[next] != kUnreached) continue;
      result[next] = result[queue[i]] + 1;
      queue.push_back(next);
    }
  }
  return result;
}

// One phase of Dinic's algorithm. It keeps its own stack, since a path can be as long as the model.
void MinCut::saturate_shortest_paths(std::vector<int> levels) {
  std::vector<int> untried = first_leaving_;
  std::vector<int> path;
  while (levels[kSource] != kUnreached) {
    const int at = path.empty() ? kSource : edges_[path.back()].to;
    if (at == kSink) {
      int64_t flow = kUnbounded;
      for (const int edge : path) flow = std::min(flow, edges_[edge].spare);
      for (const int edge : path) {
        edges_[edge].spare -= flow;
        edges_[edge ^ 1].spare += flow;
      }
      path.erase(std::ranges::find_if(path, [&](int edge) { return edges_[edge].spare == 0; }), path.end());
    } else if (untried[at] == kNoEdge) {
      levels[at] = kUnreached;
      if (!path.empty()) path.pop_back();
    } else if (const int edge = untried[at]; edges_[edge].spare > 0 && levels[edges_[edge].to] == levels[at] + 1) {
      path.push_back(edge);
    } else {
      untried[at] = edges_[edge].next;
    }
  }
}

std::vector<bool> MinCut::solve(bool largest) {
  std::vector<int> reach = distances(kSource, false);
  while (reach[kSink] != kUnreached) {
    saturate_shortest_paths(std::move(reach));
    reach = distances(kSource, false);
  }
  if (largest) reach = distances(kSink, true);
  std::vector<bool> sides(reach.size());
  for (size_t i = 0; i < reach.size(); ++i) sides[i] = (reach[i] == kUnreached) == largest;
  return sides;
}

}  // namespace opfit
