#include "instruction_sets.h"

#define HWY_COMPILE_ALL_ATTAINABLE
#include <hwy/targets.h>

#include <algorithm>
#include <set>

#include "engine/simd.h"

namespace opfit::testing {

std::vector<int64_t> instruction_sets() {
  std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  std::reverse(targets.begin(), targets.end());  // one without kernels of its own gets those of the plainest
  std::set<const engine::Simd*> seen;
  std::vector<int64_t> distinct;
  for (const int64_t target : targets) {
    hwy::SetSupportedTargetsForTest(target);
    if (seen.insert(&engine::simd()).second) distinct.push_back(target);
  }
  hwy::SetSupportedTargetsForTest(0);
  return distinct;
}

std::string name_of_instruction_set(const ::testing::TestParamInfo<int64_t>& target) {
  return hwy::TargetName(target.param);
}

void OnInstructionSet::SetUp() { hwy::SetSupportedTargetsForTest(GetParam()); }

void OnInstructionSet::TearDown() { hwy::SetSupportedTargetsForTest(0); }

#if HWY_ARCH_X86
TEST(InstructionSets, HoldEachLevelThatTheCpuHas) {
  const std::vector<int64_t> tested = instruction_sets();
  for (const int64_t level : {HWY_SSE4, HWY_AVX2, HWY_AVX3}) {
    EXPECT_EQ(std::ranges::count(tested, level) == 1, (hwy::SupportedTargets() & level) != 0) << hwy::TargetName(level);
  }
}
#endif

}  // namespace opfit::testing
