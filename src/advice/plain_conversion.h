#pragma once

#include <mutex>

#include "advice/dry_run.h"
#include "opfit/check.h"

namespace opfit {

// How targets would take a source that is converted to their format with no regard for their limits. Several targets
// can share one such conversion.
class PlainConversion {
 public:
  struct Judgement {
    Partition partition;
    std::optional<Share> share;
  };

  // All must have the same format and opset, and be asked for the same edits.
  void add_target(const Profile& target, const CompileOptions& asked);

  // The first call converts the source and judges the result for every target, so that it need not be kept. Several
  // threads may call this at once.
  const Judgement& judgement_for(const Question& question);

 private:
  struct Judge {
    Profile target;
    std::optional<int64_t> memory_limit;
  };

  CompileOptions options_;
  std::vector<Judge> judges_;
  std::mutex mutex_;
  std::map<std::string, Judgement> judgements_;  // by the target's name
};

}  // namespace opfit
