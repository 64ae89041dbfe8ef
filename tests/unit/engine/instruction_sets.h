#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

namespace opfit::testing {

// Highway's targets that this CPU runs and that the engine has kernels of its own for.
std::vector<int64_t> instruction_sets();
std::string name_of_instruction_set(const ::testing::TestParamInfo<int64_t>& target);

// Makes the engine dispatch to the test's parameter.
class OnInstructionSet : public ::testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override;
  void TearDown() override;
};

}  // namespace opfit::testing
