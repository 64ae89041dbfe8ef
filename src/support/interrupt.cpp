#include "support/interrupt.h"

#include <chrono>
#include <utility>

namespace opfit {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kBetweenQuestions{50};

thread_local std::function<bool()> test;
thread_local Clock::time_point next_question;

}  // namespace

std::function<bool()> set_interrupt_test(std::function<bool()> wants_to_stop) {
  next_question = {};
  return std::exchange(test, std::move(wants_to_stop));
}

void poll_interrupt() {
  if (test && Clock::now() >= next_question) check_interrupt();
}

void check_interrupt() {
  if (test && test()) throw Interrupted();
  next_question = Clock::now() + kBetweenQuestions;
}

}  // namespace opfit
