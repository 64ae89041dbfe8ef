#include <cstdio>

#include "cli/commands.h"
#include "opfit/error.h"
#include "support/platform/signals.h"

int main(int argc, char** argv) {
  using namespace opfit::cli;
  const std::vector<Command> commands = {
      convert_command(), check_command(),   targets_command(), inspect_command(), run_command(),
      compare_command(), reduce_command(),  probe_command(),   eval_command(),    zoo_command(),
      doctor_command(),  install_command(), ovc_command(),     mo_command(),      tflite_convert_command(),
  };
  const int status = opfit::run_interruptibly([&] { return dispatch(commands, {argv + 1, argv + argc}); });
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  std::perror("error: cannot write to standard output");
  return static_cast<int>(opfit::Error::Cause::bad_input);
}
