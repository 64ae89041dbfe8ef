#include "report/reduce.h"

#include "cli/commands.h"
#include "cli/shared_flags.h"

namespace opfit::cli {

Command reduce_command() {
  const auto options = std::make_shared<ReduceOptions>();
  return {
      .name = "reduce",
      .summary = "Shrink a model to the fewest layers that still show a fault",
      .groups = {{"Options",
                  {model_argument(options->model),
                   {"command", "WORD", &options->command,
                    "After --, a command that fails, with {} for a model's path and {}.inputs.npz for its inputs"},
                   {"-o,--output", "OUT", &options->output, "The small model; its inputs go to OUT.inputs.npz", true},
                   {"--match", "PATTERN", &options->match, "The command must also print this"},
                   {"--replace-weights", "", &options->replace_weights, "Make the weights and inputs random"},
                   shape_flag(options->shapes)}},
                 data_flags(options->verify.data),
                 verify_flags(options->verify)},
      .examples =
          "  opfit reduce model.tflite -o small.tflite --match 'Internal error' -- vela {}\n"
          "  opfit reduce model.xml -o small.xml --via 'ssh pi' --data input.txt --replace-weights",
      .run =
          [options](bool json) {
            print_result(reduce(*options), json);
            return 0;
          },
  };
}

}  // namespace opfit::cli
