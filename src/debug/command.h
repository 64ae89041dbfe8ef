#pragma once

#include "graph/attributes.h"
#include "support/patterns.h"
#include "support/platform/process.h"

namespace opfit {

// A user's command, with {} where a model's path goes.
class ModelCommand {
 public:
  ModelCommand(Strings words, double seconds);  // BadInput if it lacks {}

  // Runs it in the model's folder, and ends whatever it started. BadInput if it cannot start.
  CommandResult run(const Path& model) const;
  const std::string& text() const { return text_; }  // as it was typed

 private:
  Strings words_;
  std::string text_;
  double seconds_;
};

}  // namespace opfit
