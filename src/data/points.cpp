#include "data/points.h"

#include <array>
#include <cmath>
#include <unordered_map>

#include "data/npy.h"
#include "data/vendor_tensor.h"
#include "support/error.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr float kLongestAxis = 1 << 16;
constexpr int64_t kLagColumn = 4;

Tensor read_points(const Path& path, int64_t channels, const Voxelizing& how) {
  if (extension_of(path) == ".npy") return read_npy(path);
  if (is_vendor_tensor(path)) return read_vendor_tensor(path);
  const MappedFile file(path);
  const DType dtype = how.is_float16 ? DType::float16 : DType::float32;
  const int64_t columns = how.columns > 0 ? how.columns : channels;
  const int64_t row_bytes = columns * byte_size(dtype);
  if (std::ssize(file.bytes()) % row_bytes != 0) {
    bad_input("{} has {} bytes, which is no whole number of points of {} {} each; see --prepare columns=N and float16",
              path.string(), file.bytes().size(), columns, dtype);
  }
  return Tensor::copy_of(dtype, {std::ssize(file.bytes()) / row_bytes, columns}, file.bytes());
}

Ints grid_of(const Voxelizing& how) {
  if (how.size.size() != 3 || how.range.size() != 6) {
    bad_input("a point cloud needs --prepare voxel=X,Y,Z,range=X0,Y0,Z0,X1,Y1,Z1, or --prepare nuscenes");
  }
  Ints grid;
  for (int axis = 0; axis < 3; ++axis) {
    const float cells = std::round((how.range[axis + 3] - how.range[axis]) / how.size[axis]);
    if (!(how.size[axis] > 0 && cells >= 1 && cells <= kLongestAxis)) {
      bad_input("--prepare: voxels of {} from {} to {} do not make 1 to {} cells", how.size[axis], how.range[axis],
                how.range[axis + 3], kLongestAxis);
    }
    grid.push_back(static_cast<int64_t>(cells));
  }
  return grid;
}

// Nothing for a point that is out of range, or is not a number.
std::optional<std::array<int32_t, 3>> cell_of(const float* point, const Ints& grid, const Voxelizing& how) {
  std::array<int32_t, 3> cell{};
  for (int axis = 0; axis < 3; ++axis) {
    const float index = std::floor((point[axis] - how.range[axis]) / how.size[axis]);
    if (!(index >= 0 && index < static_cast<float>(grid[axis]) && point[axis] < how.range[axis + 3]))
      return std::nullopt;
    cell.at(how.is_zyx ? 2 - axis : axis) = static_cast<int32_t>(index);
  }
  return cell;
}

}  // namespace

Voxels voxelize(const Path& path, int64_t channels, const Voxelizing& how) {
  grid_of(how);  // a fault of the settings is told before one of the file
  return voxelize(read_points(path, channels, how), path.string(), channels, how);
}

Voxels voxelize(const Tensor& stored, const std::string& origin, int64_t channels, const Voxelizing& how) {
  const Ints grid = grid_of(how);
  const int64_t needed = std::max<int64_t>(channels, 3);
  if (stored.rank() != 2 || !is_float(stored.dtype()) || stored.shape()[1] < needed) {
    bad_input("{} is {}, but points are rows of at least {} floats", origin, stored.type(), needed);
  }
  const Tensor points = stored.real();

  std::unordered_map<int64_t, int64_t> row_of;
  std::vector<int32_t> sites;
  std::vector<float> sums;
  Ints counts;
  int64_t outside = 0;
  int64_t surplus = 0;
  for (int64_t i = 0; i < points.shape()[0]; ++i) {
    const float* point = points.values<float>().data() + i * points.shape()[1];
    const auto cell = cell_of(point, grid, how);
    outside += cell ? 0 : 1;
    if (!cell) continue;
    const int64_t key = int64_t{(*cell)[0]} << 32 | int64_t{(*cell)[1]} << 16 | (*cell)[2];
    if (how.most_voxels > 0 && std::ssize(counts) == how.most_voxels && !row_of.contains(key)) {
      ++surplus;
      continue;
    }
    const auto [entry, is_new] = row_of.try_emplace(key, std::ssize(counts));
    if (is_new) {
      sites.insert(sites.end(), {0, (*cell)[0], (*cell)[1], (*cell)[2]});
      sums.resize(sums.size() + channels);
      counts.push_back(0);
    }
    if (counts[entry->second] == how.most_points) continue;
    ++counts[entry->second];
    for (int64_t c = 0; c < channels; ++c)
      sums[entry->second * channels + c] += how.is_keyframe && c == kLagColumn ? 0 : point[c];
  }
  for (size_t i = 0; i < sums.size(); ++i) sums[i] /= static_cast<float>(counts[i / channels]);

  const int64_t count = std::ssize(counts);
  std::string text = fmt::format("{} ({} out of range) as {} on a grid of {}, each the float16 mean of up to {}",
                                 counted(points.shape()[0], "point"), outside, counted(count, "voxel"), grid,
                                 counted(how.most_points, "point"));
  if (surplus > 0) text += fmt::format(", {} left out for want of voxels", counted(surplus, "point"));
  if (channels > kLagColumn) text += how.is_keyframe ? ", time lag 0" : ", fifth column as stored";
  return {Tensor::of({count, channels}, sums).cast(DType::float16), Tensor::of({count, 4}, sites), text};
}

}  // namespace opfit
