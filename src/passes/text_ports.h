#pragma once

#include "graph/graph.h"

// What each input and output of a language model is for, judged by what the graph does with it and never by its name.
namespace opfit {

enum class InputRole : uint8_t {
  tokens,        // [batch, new]: indexes the largest table
  positions,     // of each new token or, with one element, of the first
  padding_mask,  // [batch, past + new], or as long as a cache of fixed size: 1 where there is a token
  causal_mask,   // [..., new, keys]: true or 0 where a token may attend, and else false or very negative
  zeros,         // token types, or the beam that each row continues
  cache,         // comes back as an output, with the new tokens' keys or values
  context,       // real numbers that stay the same throughout, such as an encoder's output
};

struct CachePorts {
  size_t input = 0;
  size_t output = 0;
  int axis = -1;  // along which the tokens lie; -1 for a state of fixed size that does not show it
  bool grows = false;
};

// Indices are among the imported graph's ports, so they include the state that importing made explicit.
struct TextPorts {
  std::vector<InputRole> roles;  // one for each input
  size_t tokens = 0;
  int64_t vocabulary = 0;
  std::vector<CachePorts> caches;
  std::optional<size_t> logits;           // [..., vocabulary], for each new token or for the last; none in an encoder
  std::optional<int64_t> most_positions;  // where a table of positions, or a cache of fixed size, sets a limit

  bool is_decoder() const { return logits.has_value(); }  // or a masked language model, which only running can tell
};

// Of an imported graph. Nothing if it takes no tokens, or has an input whose role is not clear.
std::optional<TextPorts> find_text_ports(const Graph& graph);

}  // namespace opfit
