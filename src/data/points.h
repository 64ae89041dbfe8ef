#pragma once

#include "graph/tensor.h"
#include "support/platform/file.h"

// Lidar point clouds: a row for each point, with x, y and z first.
namespace opfit {

// How points become voxels: the part of --prepare that is for point clouds.
struct Voxelizing {
  std::vector<float> size;   // of a voxel along x, y and z; empty: the data is not a point cloud
  std::vector<float> range;  // lowest x, y and z, then highest
  int64_t most_points = 10;  // how many points count towards a voxel's mean
  int64_t most_voxels = 0;   // 0: no limit
  int64_t columns = 0;       // of a .bin file; 0: as many as the model takes
  bool is_float16 = false;   // of a .bin file
  bool is_zyx = false;       // the order of the coordinates
  bool is_keyframe = false;  // the fifth column becomes a time lag of 0
};

struct Voxels {
  Tensor features;  // float16 [N, channels], as the vendor's voxelizer stores them
  Tensor sites;     // int32 [N, 4], all in frame 0, in the order of their first points
  std::string description;
};

// Reads a .npy file, a .tensor file or a .bin file with no header. BadInput names the file or the setting.
Voxels voxelize(const Path& path, int64_t channels, const Voxelizing& how);
Voxels voxelize(const Tensor& stored, const std::string& origin, int64_t channels, const Voxelizing& how);

}  // namespace opfit
