#include "legalize/rewrites/bounds.h"

#include "support/graphs.h"

namespace opfit::testing {
namespace {

TEST(Bounds, NoEncodingSpansAnEndlessRange) {
  EXPECT_THROW(spanning(DType::int8, {-kInfinity, 1}), Refusal);
  EXPECT_THROW(spanning(DType::int16, {0, kInfinity}), Refusal);
}

}  // namespace
}  // namespace opfit::testing
