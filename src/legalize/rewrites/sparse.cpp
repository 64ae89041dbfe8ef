#include "ops/sparse.h"

#include <algorithm>

#include "legalize/rewrites/catalogue.h"

// Sparse convolution in standard ops, still sparse: the rulebooks are built inside the graph, by scattering row numbers
// into tables and gathering from them. Rows count from 1, so that 0 means no site.
namespace opfit {
namespace {

constexpr int64_t kMostTableCells = int64_t{1} << 28;
constexpr int64_t kTapsAtOnce = 3;  // fewer make many small products, and more a large gathered matrix

Value column(Builder& b, Value sites, int index) { return b.pick(sites, 1, index); }

Value flattened(Builder& b, Value x) { return b.reshape(x, {x.type().count()}); }

Value row_numbers(Builder& b, Value sites) { return b.plus(b.iota(sites.dim(0), DType::int32), 1); }

// A table with `values` at `places`, and zeros elsewhere. Its length is made to depend on the data, so that no constant
// folding turns the zeros into a large constant.
Value table_of(Builder& b, Dim cells, Value places, Value values) {
  const Value zeros = b.full({cells + places.dim(0)}, 0, DType::int32);
  return b.add(ScatterElements{.combine = Combine::max}, {zeros, places, values});
}

Value below_zero_row(Builder& b, Value features) { return b.concat({b.full({1, features.dim(1)}, 0), features}, 0); }

Dim frame_count(Builder& b, const Grid& grid, Value sites) {
  if (grid.frames > 0) return grid.frames;
  const Value frames = b.concat({b.ints({0}, DType::int32), column(b, sites, 0)}, 0);
  return b.to_dims(b.reduce(ReduceFn::max, frames, {0}), true)[0] + 1;
}

// Numbers the cells of some axes of a grid, frame after frame. Each frame ends in a spare cell that holds no site.
class CellNumbers {
 public:
  CellNumbers(const Grid& grid, Ints axes, Dim frames) : axes_(std::move(axes)), frames_(frames) {
    Ints sizes;
    for (const int64_t axis : axes_) sizes.push_back(grid.sizes[axis]);
    pitches_ = strides_of(sizes);
    spare_ = element_count(sizes);
    require(spare_ * std::max<int64_t>(grid.frames, 1) <= kMostTableCells,
            "the grid {} needs a table of {} cells for each frame, and at most {} in all are allowed", grid.sizes,
            spare_, kMostTableCells);
  }

  Dim count() const { return frames_ * (spare_ + 1); }

  Value of_sites(Builder& b, Value sites) const {
    Value number = b.times(column(b, sites, 0), static_cast<double>(spare_ + 1));
    for (size_t i = 0; i < axes_.size(); ++i) {
      number =
          b.plus(number, b.times(column(b, sites, static_cast<int>(axes_[i]) + 1), static_cast<double>(pitches_[i])));
    }
    return number;
  }

  // The number of the cell that each tap of each site reaches: [sites, taps of each axis...]. `cells` has, for each
  // axis of the grid and each coordinate on it, a row of the cells reached, or -1.
  Value reached_from(Builder& b, Value sites, const Tensors& cells) const {
    const Shape single = one_for_each(sites, cells.size());
    Value number;
    for (size_t i = 0; i < axes_.size(); ++i) {
      const Value part = offsets(b, sites, cells, static_cast<int>(axes_[i]), pitches_[i], spare_);
      number = number ? b.plus(number, part) : part;
    }
    const Value starts = b.times(b.iota(frames_, DType::int32), static_cast<double>(spare_ + 1));
    const Value start = b.reshape(b.gather(starts, column(b, sites, 0), 0), single);
    return number ? b.plus(b.minimum(number, static_cast<double>(spare_)), start) : start;
  }

  // One axis's contribution to the cell numbers, shaped to broadcast with those of the other axes.
  static Value offsets(Builder& b, Value sites, const Tensors& cells, int axis, int64_t pitch, int64_t none) {
    Ints scaled = cells[axis].ints();
    for (int64_t& cell : scaled) cell = cell < 0 ? none : cell * pitch;
    const Value table = b.constant(Tensor::of_ints(scaled, DType::int32).reshaped(cells[axis].shape()));
    Shape shape = one_for_each(sites, cells.size());
    shape[axis + 1] = table.dim(1);
    return b.reshape(b.gather(table, column(b, sites, axis + 1), 0), shape);
  }

 private:
  static Shape one_for_each(Value sites, size_t axes) {
    Shape shape(axes + 1, 1);
    shape[0] = sites.dim(0);
    return shape;
  }

  Ints axes_, pitches_;
  Dim frames_;
  int64_t spare_;
};

Tensor cells_read(const Rulebook& op, int axis) {
  return Tensor::of_ints(op.cells_read(axis)).reshaped({op.output.sizes[axis], op.stencil.kernel[axis]});
}

// Moves the -1 entries to the end of each row, and drops the columns that then hold nothing else.
Tensor compacted(const Tensor& table) {
  Ints cells = table.ints();
  const int64_t width = table.shape()[1];
  int64_t used = 1;
  for (auto row = cells.begin(); row != cells.end(); row += width) {
    used =
        std::max<int64_t>(used, std::stable_partition(row, row + width, [](int64_t cell) { return cell >= 0; }) - row);
  }
  return Tensor::of_ints(cells).strided({table.shape()[0], used}, {width, 1}, 0);
}

Outcome sites_as_given(Builder&, const ArrangeSites&, const Node& n) { return n.inputs; }

// Marks each output cell that a site reaches, and lists the marks.
Outcome strided_sites_as_marks(Builder& b, const StridedSites& op, const Node& n) {
  const Value sites = n.input(0);
  const Rulebook backwards{op.stencil.output_of(op.grid), op.grid, op.stencil, true};
  const Grid& output = backwards.input;
  Tensors cells;
  for (int axis = 0; axis < output.rank(); ++axis) cells.push_back(compacted(cells_read(backwards, axis)));

  const Dim frames = frame_count(b, op.grid, sites);
  const CellNumbers numbers(output, axis_range(0, output.rank()), frames);
  const Value places = flattened(b, numbers.reached_from(b, sites, cells));
  Value marks = b.cast(table_of(b, numbers.count(), places, b.full(places.shape(), 1, DType::int32)), DType::boolean);
  marks = b.reshape(b.slice(marks, 0, 0, numbers.count()), {frames, output.cells() + 1});
  Shape shape = to_shape(output.sizes);
  shape.insert(shape.begin(), frames);
  marks = b.reshape(b.slice(marks, 1, 0, output.cells()), shape);
  return b.transpose(b.cast(b.add(NonZero{op.count}, marks), DType::int32), {1, 0});
}

// Uses two small tables in place of one for the whole grid. The first covers all axes but the shortest, and gives each
// occupied line of cells an id: the row number of one of its sites. The second has one line along the shortest axis for
// each id.
Outcome rulebook_as_tables(Builder& b, const Rulebook& op, const Node& n) {
  const Value inputs = n.input(0);
  const Value outputs = n.input(1);
  const Ints& sizes = op.input.sizes;
  const int shortest = static_cast<int>(std::min_element(sizes.begin(), sizes.end()) - sizes.begin());
  Ints others = axis_range(0, op.input.rank());
  others.erase(others.begin() + shortest);
  Dim frames = frame_count(b, op.input, inputs);
  if (outputs != inputs) frames = max(frames, frame_count(b, op.output, outputs));
  const CellNumbers numbers(op.input, others, frames);
  const int64_t length = sizes[shortest] + 1;  // with a spare cell

  const Value rows = row_numbers(b, inputs);
  const Value own_lines = numbers.of_sites(b, inputs);
  const Value names = table_of(b, numbers.count(), own_lines, rows);
  const auto start_of = [&](Value lines) { return b.times(b.gather(names, lines, 0), static_cast<double>(length)); };
  const Value own_cells = b.plus(start_of(own_lines), column(b, inputs, shortest + 1));
  const Value lines = table_of(b, (inputs.dim(0) + 1) * length, own_cells, rows);

  Tensors cells;
  for (int axis = 0; axis < op.input.rank(); ++axis) cells.push_back(cells_read(op, axis));
  const Value read = b.plus(start_of(numbers.reached_from(b, outputs, cells)),
                            CellNumbers::offsets(b, outputs, cells, shortest, 1, length - 1));
  return b.gather(lines, b.reshape(read, n.output().shape()), 0);
}

Outcome sparse_conv_as_gathers(Builder& b, const SparseConv&, const Node& n) {
  const Value features = below_zero_row(b, n.input(0));
  const Value book = n.input(1);
  const Value weights = n.input(2);
  const int64_t taps = book.dim(1).value();
  Value sum;
  for (int64_t first = 0; first < taps; first += kTapsAtOnce) {
    const int64_t count = std::min(kTapsAtOnce, taps - first);
    const Dim depth = count * weights.dim(2);
    const Value x = b.reshape(b.gather(features, b.slice(book, 1, first, count), 0), {book.dim(0), depth});
    const Value w = b.transpose(b.reshape(b.slice(weights, 1, first, count), {weights.dim(0), depth}), {1, 0});
    sum = sum ? b.plus(sum, b.add(MatMul{}, {x, w})) : b.add(MatMul{}, {x, w, n.input(3)});
  }
  return sum;
}

Outcome scatter_dense_as_gather(Builder& b, const ScatterDense& op, const Node& n) {
  const Value sites = n.input(0);
  const Grid& grid = op.grid;
  const CellNumbers numbers(grid, axis_range(0, grid.rank()), grid.frames);
  Value rows = table_of(b, numbers.count(), numbers.of_sites(b, sites), row_numbers(b, sites));
  rows = b.slice(b.reshape(b.slice(rows, 0, 0, numbers.count()), {grid.frames, grid.cells() + 1}), 1, 0, grid.cells());
  Shape shape = to_shape(grid.sizes);
  shape.insert(shape.begin(), grid.frames);
  const Value dense = b.gather(below_zero_row(b, n.input(1)), b.reshape(rows, shape), 0);
  return b.transpose(dense, Perm::to_channels_first(dense.rank()).then(op.order));
}

}  // namespace

Rewrites sparse_rewrites() {
  return {
      rewrite<ArrangeSites, sites_as_given>("sites-as-given", Fidelity::bit_exact),
      rewrite<StridedSites, strided_sites_as_marks>("strided-sites-as-marks", Fidelity::bit_exact),
      rewrite<Rulebook, rulebook_as_tables>("rulebook-as-tables", Fidelity::bit_exact),
      rewrite<SparseConv, sparse_conv_as_gathers>("sparse-conv-as-gathers", Fidelity::up_to_rounding),
      rewrite<ScatterDense, scatter_dense_as_gather>("scatter-dense-as-gather", Fidelity::bit_exact),
  };
}

}  // namespace opfit
