#pragma once

#include "graph/op.h"

// Sparse convolution. A sparse value is two tensors: the distinct coordinates of the occupied cells ("sites"), int32
// [N, 1 + axes] with the batch index ("frame") first, and their float32 features [N, C]. A kernel throws BadInput for a
// repeated site, or one outside its grid.
namespace opfit {

struct Grid {
  static constexpr int64_t kMostFrames = 1 << 16;

  int64_t frames = 1;  // 0: any number, up to kMostFrames
  Ints sizes;

  int rank() const { return static_cast<int>(sizes.size()); }
  int64_t cells() const { return element_count(sizes); }  // of one frame
  bool operator==(const Grid& other) const = default;
};
std::string to_string(const Grid& grid);

// The geometry of a sparse convolution. A tap is one position in the kernel; taps are numbered in row-major order. On
// each axis, tap k of the output cell o reads the input cell o * stride - padding + k * dilation.
struct Stencil {
  Ints kernel, strides, dilations, padding;

  int64_t taps() const { return element_count(kernel); }
  Grid output_of(const Grid& input) const;
  bool operator==(const Stencil& other) const = default;
};
std::string to_string(const Stencil& stencil);

// (sites, features) -> (sites, features), with the rows in whatever order is fastest to work on.
struct ArrangeSites {
  static const OpInfo info;
  Grid grid;

  Types infer(const Types& in) const;
  Tensors run(const Tensors& in, const Types& out) const;
};

// (input sites) -> output sites: the output cells whose window covers an input site, in row-major order.
struct StridedSites {
  static const OpInfo info;
  Grid grid;  // of the input
  Stencil stencil;
  Dim count = Dim::symbol();

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// (input sites, output sites) -> int32 [outputs, taps]: the input row that each tap reads, counted from 1, or 0 for
// none. With `inverse`, the stencil is that of the layer which led from the output grid to the input grid, and each
// of its taps is followed backwards.
struct Rulebook {
  static const OpInfo info;
  Grid input, output;
  Stencil stencil;
  bool inverse = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
  // [output size, kernel size] for one axis: the input cell that each tap reads, or -1 for none.
  Ints cells_read(int axis) const;
};

// (features, rulebook, weights [O, taps, I], bias [O]) -> [outputs, O]
struct SparseConv {
  static const OpInfo info;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// (sites, features) -> [frames, C, sizes...] transposed by `order`, with 0 where there is no site.
struct ScatterDense {
  static const OpInfo info;
  Grid grid;
  Perm order;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// Sites in row-major order.
struct SortedSites {
  std::vector<int64_t> keys;  // frame * cells + cell
  std::vector<int32_t> rows;  // each site's row in the original tensor
};
SortedSites sorted_sites(const Tensor& sites, const Grid& grid);

}  // namespace opfit
