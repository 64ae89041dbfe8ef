#pragma once

#include "graph/graph.h"
#include "passes/caches.h"

// What each input and output of a language model is for, judged by what the graph does with it and never by its name.
namespace opfit {

enum class InputRole : uint8_t {
  tokens,         // [batch, new]: indexes the largest table
  positions,      // of each new token or, with one element, of the first
  padding_mask,   // [batch, keys]: 1 where there is a token
  additive_mask,  // [..., new, keys]: 0 where a token may attend, and else very negative
  zeros,          // token types, or the beam that each row continues
  cache,          // comes back as an output, with the new tokens' keys or values
  context,        // real numbers that stay the same throughout, such as an encoder's output
};

// Indices are among the imported graph's ports, so they include the state that importing made explicit.
struct TextPorts {
  std::vector<InputRole> roles;  // one for each input
  size_t tokens = 0;
  int64_t vocabulary = 0;
  std::vector<Cache> caches;
  std::optional<size_t> logits;           // [..., vocabulary], for each new token or for the last; none in an encoder
  std::optional<int64_t> most_positions;  // where a table of positions sets a limit
};

// Of an imported graph. Nothing if it takes no tokens, or has an input whose role is not clear.
std::optional<TextPorts> find_text_ports(const Graph& graph);

}  // namespace opfit
