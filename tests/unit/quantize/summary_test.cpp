#include "quantize/summary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/graphs.h"

namespace opfit::testing {
namespace {

Statistics statistics_of(const Tensor& tensor, int64_t sample_size = Summary::kEveryValue) {
  Statistics statistics;
  Summary(tensor, true, sample_size).add_to(statistics);
  return statistics;
}

double count_between(const Statistics& statistics, float low, float high) {
  double count = 0;
  for (const Histogram::Bin& bin : statistics.histogram.filled_bins())
    count += bin.value >= low && bin.value < high ? bin.count : 0;
  return count;
}

TEST(Summary, TotalsEachChannel) {
  for_random_cases(30, [](Random& r) {
    const int64_t width = r.one_of({1, 3, 16, 85, 300});
    const int64_t rows = r.between(1, 100'000 / width);
    const Tensor tensor = r.floats({rows, width}, 1, 5);
    const Statistics seen = statistics_of(tensor, 1024);
    const int64_t channel = r.between(0, width - 1);
    const Floats own = tensor.strided({rows}, {width}, channel).floats();
    EXPECT_EQ(seen.rows, rows);
    EXPECT_EQ(seen.channel_low[channel], std::ranges::min(own));
    EXPECT_EQ(seen.channel_high[channel], std::ranges::max(own));
    EXPECT_NEAR(seen.channel_sum[channel] / std::accumulate(own.begin(), own.end(), 0.0), 1, 1e-5);
    EXPECT_NEAR(seen.channel_squares[channel] / std::inner_product(own.begin(), own.end(), own.begin(), 0.0), 1, 1e-5);
    EXPECT_NEAR(count_between(seen, 0, 6) / static_cast<double>(tensor.count()), 1, 0.03);
  });
}

TEST(Summary, CountsOutliersExactlyAndEstimatesTheRest) {
  for_random_cases(10, [](Random& r) {
    Tensor tensor = r.floats({4096, 64}, -1, 1);
    const std::span<float> values = tensor.writable<float>();
    for (size_t i = 37; i < values.size(); i += 64) values[i] += 3;  // one strong channel
    values[0] = 100;                                                 // which every sample picks
    for (int i = 0; i < 5; ++i) values[r.between(1, std::ssize(values) - 1)] = static_cast<float>(-50 - 10 * i);
    const Statistics exact = statistics_of(tensor);
    const Statistics sampled = statistics_of(tensor, 4096);
    EXPECT_EQ(count_between(sampled, 10, 200), 1);
    EXPECT_EQ(count_between(sampled, -200, -10), count_between(exact, -200, -10));
    EXPECT_NEAR(count_between(sampled, 2, 10) / count_between(exact, 2, 10), 1, 0.1);
    EXPECT_NEAR(count_between(sampled, 0, 0.5) / count_between(exact, 0, 0.5), 1, 0.1);
  });
}

TEST(Summary, NoticesNaNAnywhere) {
  for_random_cases(10, [](Random& r) {
    Tensor tensor = r.floats({1000, 21});
    tensor.writable<float>()[r.between(0, tensor.count() - 1)] = std::nanf("");
    EXPECT_FALSE(statistics_of(tensor, 1024).is_finite());
  });
}

}  // namespace
}  // namespace opfit::testing
