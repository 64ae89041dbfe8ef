#pragma once

#include "debug/probe/forms.h"
#include "support/platform/process.h"
#include "target/aspect.h"

namespace opfit::probing {

// A model of one op, in a scratch folder of its own.
class Sample {
 public:
  // Null unless the form can be written as a single op of the format, and `may_use` allows that op.
  static std::unique_ptr<Sample> of(const Form& form, const Settings& settings, const Format& format, int opset,
                                    const std::function<bool(const std::string&)>& may_use);

  const Path& path() const { return path_; }
  const std::string& op() const { return model_.graph.nodes()[0]->type; }
  // What a profile would find under a key, in the file as it was written.
  std::optional<Aspect> find(std::string_view key) const;

 private:
  ScratchFolder folder_;
  Path path_;
  Model model_;
};

}  // namespace opfit::probing
