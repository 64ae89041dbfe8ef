#include "verify/progress.h"

#include <algorithm>

namespace opfit {
namespace {

class ReportingRunner : public Runner {
 public:
  ReportingRunner(std::unique_ptr<Runner> runner, Progress progress, std::string stage, size_t total)
      : runner_(std::move(runner)), progress_(std::move(progress)), stage_(std::move(stage)), total_(total) {}

  ~ReportingRunner() override {
    try {
      progress_(stage_, total_, total_);
    } catch (const std::exception&) {  // the result matters more than its progress
    }
  }

  std::string description() const override { return runner_->description(); }
  void reset() override { runner_->reset(); }

  Tensors run(const Tensors& inputs) override {
    total_ = std::max(total_, done_ + 1);
    progress_(stage_, done_++, total_);
    return runner_->run(inputs);
  }

 private:
  std::unique_ptr<Runner> runner_;
  Progress progress_;
  std::string stage_;
  size_t total_;
  size_t done_ = 0;
};

}  // namespace

std::unique_ptr<Runner> with_progress(std::unique_ptr<Runner> runner, Progress progress, std::string stage,
                                      size_t expected_calls) {
  if (!progress) return runner;
  return std::make_unique<ReportingRunner>(std::move(runner), std::move(progress), std::move(stage), expected_calls);
}

}  // namespace opfit
