#pragma once

#include "ops/builder.h"

namespace opfit {

// Replaces attention, rotary embedding and RMS normalization, where a simplified graph has them written out in float32,
// by the ops of ops/attention.h. Where keys and values are repeated for grouped heads and no fused op serves, the
// queries are regrouped instead. It makes a change only if `is_legal` accepts all the nodes of it.
void fuse_attention(Graph& graph, const std::function<bool(const Node&)>& is_legal);

}  // namespace opfit
