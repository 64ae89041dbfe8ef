#pragma once

#include "formats/torch/import/call.h"

// What convolutions, pools and resizing share.
namespace opfit::torch {

int spatial_rank_of(const Call& c);  // the N of an op that is named like max_poolNd

// PyTorch lets the batch axis be left out. The first adds it, and the second removes it again.
Value batched_input(Builder& b, Call& c, int spatial_rank);
Value like_input(Builder& b, Call& c, Value result);

Window window_of(Call& c, int spatial_rank);  // from the arguments stride, dilation and padding

}  // namespace opfit::torch
