#include "verify/seeding/seeded_sites.h"

#include <algorithm>
#include <random>
#include <set>

#include "support/error.h"

namespace opfit {
namespace {

int64_t frame_count(const Grid& grid) { return grid.frames > 0 ? grid.frames : 2; }

}  // namespace

int64_t seeded_site_count(const Grid& grid, bool larger) {
  const int64_t room = frame_count(grid) * grid.cells();
  return std::clamp<int64_t>(room / (larger ? 2 : 4), 1, larger ? 1000 : 300);
}

// A walk that wraps around the edges, and jumps now and then.
Tensor seeded_sites(const Grid& grid, int64_t count, int seed) {
  constexpr int kStepsPerJump = 200;
  Ints sizes = grid.sizes;
  sizes.insert(sizes.begin(), frame_count(grid));
  require(count <= element_count(sizes), "the grid {} has no room for {} voxels", grid.sizes, count);
  std::mt19937 random(seed);
  Ints site(sizes.size(), 0);
  std::set<Ints> seen;
  Ints sites;
  for (int64_t step = 1; std::ssize(seen) < count; ++step) {
    if (seen.insert(site).second) sites.insert(sites.end(), site.begin(), site.end());
    const bool jumps = step % kStepsPerJump == 0;
    for (size_t axis = jumps ? 0 : 1; axis < sizes.size(); ++axis) {
      const auto draw = static_cast<int64_t>(random());
      site[axis] = (jumps ? draw : site[axis] + sizes[axis] + draw % 3 - 1) % sizes[axis];
    }
  }
  return Tensor::of_ints(sites, DType::int32).reshaped({count, std::ssize(sizes)});
}

}  // namespace opfit
