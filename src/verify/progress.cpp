#include "verify/progress.h"

#include <algorithm>

namespace opfit {
namespace {

class ReportingSession : public InferenceSession {
 public:
  ReportingSession(std::unique_ptr<InferenceSession> session, Progress progress, std::string stage, size_t total)
      : session_(std::move(session)), progress_(std::move(progress)), stage_(std::move(stage)), total_(total) {}

  ~ReportingSession() override {
    try {
      progress_(stage_, total_, total_);
    } catch (const std::exception&) {  // the result matters more than its progress
    }
  }

  std::string description() const override { return session_->description(); }
  void reset() override { session_->reset(); }

  Tensors run(const Tensors& inputs) override {
    total_ = std::max(total_, done_ + 1);
    progress_(stage_, done_++, total_);
    return session_->run(inputs);
  }

 private:
  std::unique_ptr<InferenceSession> session_;
  Progress progress_;
  std::string stage_;
  size_t total_;
  size_t done_ = 0;
};

}  // namespace

std::unique_ptr<InferenceSession> with_progress(std::unique_ptr<InferenceSession> session, Progress progress,
                                                std::string stage, size_t expected_calls) {
  if (!progress) return session;
  return std::make_unique<ReportingSession>(std::move(session), std::move(progress), std::move(stage), expected_calls);
}

}  // namespace opfit
