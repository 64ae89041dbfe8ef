#pragma once

#include "api/request.h"
#include "compile/compile.h"
#include "runtime/registry.h"

namespace opfit {

// The step of `convert` in which the target's own compiler takes the result.
class DeviceBuild {
 public:
  // Checks the flags and stages the device's file, so that what cannot work is refused before the conversion.
  DeviceBuild(const Request& request, const Model& source);

  // Compiles the written file, and verifies it on the compiler's simulator. Where there is no compiler, a warning says
  // so.
  void run(const Compiled& compiled, const Path& written, ConvertResult& result);
  void commit(ConvertResult& result);  // gives the device's file its name, if one was made

 private:
  const Request& request_;
  std::optional<Runtime> compiler_;  // none if there is nothing to do
  std::optional<StagedFiles> files_;
  Sink* device_file_ = nullptr;
};

// `checks.on` with the target's chip, if it names the target's compiler and no chip.
std::string runtime_on_chip(const std::string& on, const Profile& target);

}  // namespace opfit
