#include "ops/sparse.h"

#include <algorithm>

#include "ops/define.h"
#include "ops/rules.h"

namespace opfit {

using namespace rules;

namespace {

constexpr int64_t kLongestAxis = 1 << 16;
constexpr int64_t kMostCells = int64_t{1} << 46;  // so that a key, with its frame, fits 63 bits
constexpr int64_t kLongestKernel = 31;

constexpr Traits taking(std::string_view name, int inputs, bool defines_symbols = false) {
  return {name, OpCategory::special, inputs, inputs, kAllInputs, defines_symbols};
}

void require_list(const Ints& list, int rank, int64_t low, int64_t high, std::string_view what) {
  const auto is_allowed = [&](int64_t value) { return value >= low && value <= high; };
  require(std::ssize(list) == rank && std::all_of(list.begin(), list.end(), is_allowed),
          "the {} is {}; {} numbers from {} to {} are allowed", what, list, rank, low, high);
}

void require_grid(const Grid& grid) {
  require(grid.rank() >= 1 && grid.rank() <= 3, "the grid has {} axes; 1 to 3 are allowed", grid.rank());
  require_list(grid.sizes, grid.rank(), 1, kLongestAxis, "grid");
  require(grid.cells() <= kMostCells, "the grid {} has more than 2^46 cells", grid.sizes);
  require(grid.frames >= 0 && grid.frames <= Grid::kMostFrames, "the batch has {} frames; up to {} are allowed",
          grid.frames, Grid::kMostFrames);
}

void require_stencil(const Stencil& stencil, int rank) {
  require_list(stencil.kernel, rank, 1, kLongestKernel, "kernel");
  require_list(stencil.strides, rank, 1, kLongestAxis, "stride");
  require_list(stencil.dilations, rank, 1, kLongestAxis, "dilation");
  require_list(stencil.padding, rank, 0, kLongestAxis, "padding");
}

void require_table(const Type& x, DType dtype, int rank, std::string_view what) {
  require(x.dtype == dtype && x.rank() == rank && !x.is_quantized(), "the {} must be {} of rank {}, not {}", what,
          dtype, rank, x);
}

void require_sites(const Type& sites, const Grid& grid) {
  require_grid(grid);
  require_table(sites, DType::int32, 2, "sites");
  require(sites.dim(1) == grid.rank() + 1, "the sites are {}, but a frame and {} coordinates are needed", sites,
          grid.rank());
}

void require_sparse_value(const Types& in, const Grid& grid) {
  require_sites(in[0], grid);
  require_table(in[1], DType::float32, 2, "features");
  require(may_equal(in[0].dim(0), in[1].dim(0)), "there are {} sites for the features {}", in[0].dim(0), in[1]);
}

}  // namespace

const OpInfo ArrangeSites::info = define<ArrangeSites>(taking("ArrangeSites", 2));
const OpInfo StridedSites::info = define<StridedSites>(taking("StridedSites", 1, true));
const OpInfo Rulebook::info = define<Rulebook>(taking("Rulebook", 2));
const OpInfo SparseConv::info = define<SparseConv>(taking("SparseConv", 4));
const OpInfo ScatterDense::info = define<ScatterDense>(taking("ScatterDense", 2));

std::string to_string(const Grid& grid) { return fmt::format("{}x{}", grid.frames, grid.sizes); }

std::string to_string(const Stencil& stencil) {
  return fmt::format("kernel {}, stride {}, dilation {}, padding {}", stencil.kernel, stencil.strides,
                     stencil.dilations, stencil.padding);
}

Grid Stencil::output_of(const Grid& input) const {
  require_grid(input);
  require_stencil(*this, input.rank());
  Grid output{input.frames, {}};
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t room = input.sizes[axis] + 2 * padding[axis] - dilations[axis] * (kernel[axis] - 1) - 1;
    require(room >= 0, "the kernel {} does not fit into the grid {}", kernel, input.sizes);
    output.sizes.push_back(room / strides[axis] + 1);
  }
  require_grid(output);
  return output;
}

Types ArrangeSites::infer(const Types& in) const {
  require_sparse_value(in, grid);
  return in;
}

Type StridedSites::infer(const Types& in) const {
  require_sites(in[0], grid);
  return {DType::int32, {count, stencil.output_of(grid).rank() + 1}};
}

Type Rulebook::infer(const Types& in) const {
  require_sites(in[0], input);
  require_sites(in[1], output);
  require(input.rank() == output.rank() && input.frames == output.frames, "the grids {} and {} do not go together",
          input, output);
  require_stencil(stencil, input.rank());
  return {DType::int32, {in[1].dim(0), stencil.taps()}};
}

Type SparseConv::infer(const Types& in) const {
  require_table(in[0], DType::float32, 2, "features");
  require_table(in[1], DType::int32, 2, "rulebook");
  require_table(in[2], DType::float32, 3, "weights");
  require_table(in[3], DType::float32, 1, "bias");
  require_shape(in[2], {in[3].dim(0), in[1].dim(1), in[0].dim(1)}, "the weight tensor");
  return {DType::float32, {in[1].dim(0), in[2].dim(0)}};
}

Type ScatterDense::infer(const Types& in) const {
  require_sparse_value(in, grid);
  require(grid.frames > 0, "a dense tensor needs a fixed number of frames");
  require(order.rank() == grid.rank() + 2, "{} is not an order of {} axes", order, grid.rank() + 2);
  return {DType::float32, order.apply(joined({grid.frames, in[1].dim(1)}, to_shape(grid.sizes)))};
}

}  // namespace opfit
