#include "formats/common/arrays.h"
#include "formats/common/windows.h"
#include "formats/torch/import/images.h"

namespace opfit::torch {
namespace {

Value convolved(Builder& b, Call& c, bool is_transposed) {
  const Value weights = c.tensor("weight");
  const int rank = weights.rank() - 2;
  const Value x = batched_input(b, c, rank);
  Values inputs{x, weights};
  if (c.has("bias")) inputs.push_back(c.tensor("bias"));
  Window window = window_of(c, rank);
  if (c.node.type.ends_with(".padding") && c.text("padding") == "same") {
    window = window.same(spatial_part(x.shape(), false), to_ints(spatial_part(weights.shape(), false)));
  }
  const Ints extra = c.per_axis("output_padding", rank, 0);
  const int64_t groups = c.integer("groups", 1);
  if (!is_transposed) return like_input(b, c, b.add(Conv{window, groups}, inputs));
  for (int i = 0; i < rank; ++i) window.after[i] = window.after[i] - extra[i];
  return like_input(b, c, b.add(ConvTranspose{window, groups}, inputs));
}

// torch.nn.Unfold: [N, C, H, W] -> [N, C * cells of the kernel, windows]
Outcome import_im2col(Builder& b, Call& c) {
  const Value x = batched_input(b, c, 2);
  const Ints kernel = c.per_axis("kernel_size", 2);
  const Window window = window_of(c, 2);
  const Shape counts = window.output_sizes(spatial_part(x.shape(), false), kernel);
  Value y = pad_spatially(b, x, window, false);
  for (const int i : {0, 1}) {
    const Value taps = b.times(positions(b, kernel[i], 0, 2), b.dim(window.dilations[i]));
    const Value starts = b.times(positions(b, counts[i], 1, 2), b.dim(window.strides[i]));
    y = b.gather(y, b.reshape(b.plus(taps, starts), {-1}), 2 + i);
  }
  const Dim planes = x.dim(0) * x.dim(1) * kernel[0];
  y = b.transpose(b.reshape(y, {planes, counts[0], kernel[1], counts[1]}), {0, 2, 1, 3});
  y = b.reshape(y, {x.dim(0), x.dim(1) * kernel[0] * kernel[1], product(counts)});
  return c.self().rank() == 3 ? b.squeeze(y, {0}) : y;
}

Outcome import_col2im(Builder& b, Call& c) {
  const Shape sizes = c.sizes("output_size");
  require(sizes.size() == 2, "output_size is {}, for 2 axes", sizes);
  const Value images =
      columns_to_image(b, b.with_rank(c.self(), 3), sizes, c.per_axis("kernel_size", 2), window_of(c, 2));
  return c.self().rank() == 2 ? b.squeeze(images, {0}) : images;
}

}  // namespace

Converters convolution_ops() {
  return {
      {"col2im", import_col2im},
      {"conv1d conv2d conv3d", [](Builder& b, Call& c) -> Outcome { return convolved(b, c, false); }},
      {"conv_transpose1d conv_transpose2d conv_transpose3d",
       [](Builder& b, Call& c) -> Outcome { return convolved(b, c, true); }},
      {"convolution", [](Builder& b, Call& c) -> Outcome { return convolved(b, c, c.flag("transposed")); }},
      {"im2col", import_im2col},
  };
}

}  // namespace opfit::torch
