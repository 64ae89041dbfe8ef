#pragma once

#include "compile/options.h"

namespace opfit {

// Finds the ports that the edits name, in a model that has been cut.
class PortLookup {
 public:
  // `input_count` leaves out the inputs that importing adds for state. 0 before importing.
  PortLookup(const Graph& graph, const Edits& edits, size_t input_count = 0)
      : graph_(graph), edits_(edits), input_count_(input_count) {}

  // The index of an input, by its own name or by the one in `start_at` that made it. BadInput if there is none.
  size_t input(const std::string& name) const;
  const PortLayout* layout(const std::string& port) const;  // null if the edits give none
  // The axis that the port's layout marks with `letter`, if any; `fallback` for a port without a layout.
  std::optional<int> axis(const Port& port, char letter, std::optional<int> fallback) const;

 private:
  const Graph& graph_;
  const Edits& edits_;
  size_t input_count_;
};

// What the graph's inputs take. Those beyond the I/O map's are state.
InputSpecs input_specs(const Graph& graph, const IoMap& io_map);

// These two fill in PortChange::before from a graph just imported, and PortChange::after from an edited one.
IoMap with_source_encodings(IoMap io_map, const Graph& graph);
IoMap with_result_encodings(IoMap io_map, const Graph& graph);

}  // namespace opfit
