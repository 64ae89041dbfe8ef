#include "report/probe.h"

#include "support/words.h"

namespace opfit {

std::string to_text(const ProbeResult& result) {
  std::string text = fmt::format("wrote {}: {} and {}, from {} of the compiler\n", printable(result.output),
                                 counted(std::ssize(result.accepted_ops), "op"), counted(result.limits, "limit"),
                                 counted(result.calls, "call"));
  text += row("accepted", join(result.accepted_ops, ", "));
  if (!result.refused_ops.empty()) text += row("refused", join(result.refused_ops, ", "));
  text += rows("warning", result.warnings);
  return text + row("next", fmt::format("opfit check MODEL --target {}", printable(shell_word(result.output))));
}

Json to_json(const ProbeResult& result) {
  return Json::object({{"output", result.output},
                       {"calls", result.calls},
                       {"limits", result.limits},
                       {"accepted_ops", Json::list(result.accepted_ops)},
                       {"refused_ops", Json::list(result.refused_ops)},
                       {"warnings", Json::list(result.warnings)}});
}

}  // namespace opfit
