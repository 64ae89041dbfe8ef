#pragma once

#include "graph/attributes.h"
#include "support/platform/file.h"

namespace opfit {

struct CommandResult {
  int status = 0;  // 128 + N after signal N, as a shell has it
  bool timed_out = false;
  std::string printed;  // on both streams; of a very long text, its end
};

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

// A POSIX extended regular expression, as grep -E takes it.
class Pattern {
 public:
  explicit Pattern(const std::string& expression);  // BadInput if it is not one
  bool is_in(const std::string& text) const;

 private:
  struct Compiled;
  std::shared_ptr<Compiled> compiled_;
};

}  // namespace opfit
