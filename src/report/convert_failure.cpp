#include "report/convert_failure.h"

#include <fmt/core.h>

#include "report/common.h"
#include "support/words.h"

namespace opfit {

std::string failure_text(const ConvertOptions& options, const ConvertResult& result) {
  if (result.failed_on_target()) {
    const bool was_built = result.compilation->failure.empty();
    return fmt::format("error: {} {}\n  Nothing was written. --force writes it anyway{}.\n",
                       was_built ? "the result fails on the simulator of" : "there is no usable build from",
                       result.compilation->compiler,
                       was_built && options.verify.data.sources.empty() ? ", and --data verifies on real inputs" : "");
  }
  const bool is_ruined =
      !result.command.empty() || (result.loss && !result.loss->match && !options.calibration.max_drop);
  if (!is_ruined) {
    return fmt::format("error: the result {}\n  Nothing was written. --force writes it anyway{}.\n",
                       result.verification->failure.empty() ? "differs from its reference" : "does not run",
                       options.verify.data.sources.empty() ? ", and --data verifies on real inputs" : "");
  }
  std::string text = "error: the result loses too much of the model's accuracy\n";
  text += result.quantization ? "  Check that the calibration data is like the real inputs, and prepared like them.\n"
                                "  --keep-float exempts layers. --max-drop with --score judges by your own measure.\n"
                              : "  --data judges it on real inputs, and --tolerance by your own limit.\n";
  if (!result.command.empty())
    text += fmt::format("  This is verified:\n    {}\n", printable(shell_line(result.command)));
  return text + "  Nothing was written. --force writes it anyway.\n";
}

}  // namespace opfit
