#include "formats/torch/import/images.h"

#include "formats/torch/nodes.h"

namespace opfit::torch {

int spatial_rank_of(const Call& c) {
  const std::string op = parse_target(c.node.type).op;
  return op.find("1d") != std::string::npos ? 1 : op.find("3d") != std::string::npos ? 3 : 2;
}

Value batched_input(Builder& b, Call& c, int spatial_rank) {
  const Value x = c.self();
  require(spatial_rank > 0 && x.rank() > spatial_rank, "{} lacks channels and {} spatial axes", x.type(), spatial_rank);
  return b.with_rank(x, spatial_rank + 2);
}

Value like_input(Builder& b, Call& c, Value result) {
  return result.rank() > c.self().rank() ? b.squeeze(result, {0}) : result;
}

Window window_of(Call& c, int spatial_rank) {
  Window window{c.per_axis("stride", spatial_rank, 1), c.per_axis("dilation", spatial_rank, 1)};
  const bool is_named = c.node.type.ends_with(".padding");  // "same" or "valid"
  window.before = window.after = is_named ? Shape(spatial_rank, 0) : to_shape(c.per_axis("padding", spatial_rank, 0));
  return window;
}

}  // namespace opfit::torch
