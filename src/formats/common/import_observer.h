#pragma once

#include <functional>

#include "graph/node.h"

namespace opfit {

// A scoped hook: while it exists, `observe` is called with each node that this thread is about to import, including
// those in subgraphs. If the file omits types, that is the only moment at which the original node has typed inputs.
class ImportObserver {
 public:
  explicit ImportObserver(std::function<void(const Node&)> observe) : observe_(std::move(observe)), outer_(current) {
    current = this;
  }
  ImportObserver(const ImportObserver&) = delete;
  ImportObserver& operator=(const ImportObserver&) = delete;
  ~ImportObserver() { current = outer_; }

  static void show(const Node& node) {
    if (current != nullptr) current->observe_(node);
  }

 private:
  static inline thread_local const ImportObserver* current = nullptr;
  std::function<void(const Node&)> observe_;
  const ImportObserver* outer_;
};

}  // namespace opfit
