#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace opfit::cli;
  const std::vector<Command> commands = {
      convert_command(), check_command(), targets_command(), inspect_command(), run_command(), compare_command(),
      reduce_command(),  probe_command(), eval_command(),    zoo_command(),     ovc_command(), mo_command(),
  };
  return dispatch(commands, {argv + 1, argv + argc});
}
