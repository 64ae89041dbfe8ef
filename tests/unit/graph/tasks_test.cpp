#include "support/tasks.h"

#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/interrupt.h"

namespace opfit::testing {
namespace {

void wait_for_interrupt() {
  for (;; std::this_thread::yield()) check_interrupt();
}

TEST(Tasks, EachRunsOnceAndIsReportedOnTheCallingThread) {
  for (const int threads : {1, 3}) {
    std::vector<int> runs(50);
    std::vector<int> reports(50);
    const std::thread::id caller = std::this_thread::get_id();
    const auto report = [&](size_t i) { reports[i] += std::this_thread::get_id() == caller ? runs[i] : 0; };
    run_tasks(runs.size(), threads, [&](size_t i) { ++runs[i]; }, report);
    EXPECT_EQ(reports, std::vector<int>(50, 1));
  }
}

TEST(Tasks, TheFailureWithTheLowestIndexIsThrownAndStopsLaterTasks) {
  std::atomic<bool> has_second_failed = false;
  const auto work = [&](size_t i) {
    if (i == 2) wait_for_interrupt();
    if (i == 1) has_second_failed = true;
    while (!has_second_failed) std::this_thread::yield();
    if (i == 0) throw std::domain_error("first");
    throw std::range_error("second");
  };
  EXPECT_THROW(run_tasks(3, 3, work, [](size_t) {}), std::domain_error);
}

TEST(Tasks, InterruptingTheCallerStopsThem) {
  const std::function<bool()> earlier = set_interrupt_test([] { return true; });
  EXPECT_THROW(run_tasks(4, 2, [](size_t) { wait_for_interrupt(); }, [](size_t) {}), Interrupted);
  set_interrupt_test(earlier);
}

}  // namespace
}  // namespace opfit::testing
