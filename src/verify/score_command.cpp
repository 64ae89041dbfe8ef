#include "verify/score_command.h"

#include <cmath>

#include "data/numbers.h"
#include "support/platform/process.h"
#include "support/platform/system.h"
#include "support/words.h"

namespace opfit {
namespace {

double last_number(std::string_view printed, const std::string& command) {
  constexpr std::string_view kSeparators = " \t\r\n=:,;%()[]{}\"'";
  for (size_t end = printed.size(); end > 0;) {
    const size_t start = printed.find_last_of(kSeparators, end - 1) + 1;
    std::string_view word = printed.substr(start, end - start);
    word = word.substr(0, word.find_last_not_of(".!") + 1);
    end = start == 0 ? 0 : start - 1;
    if (!stands_for_number(word)) continue;
    const bool follows_comma = start > 1 && printed[start - 1] == ',' && parse_integer(printed.substr(start - 2, 1));
    if (follows_comma && parse_integer(word)) {
      bad_input("the --score command printed digits after a comma; print the score as in 0.75: {}", command);
    }
    const std::optional<double> number = parse_number(word);
    if (number && std::isfinite(*number)) return *number;
    bad_input("the --score command printed no number as its score, but \"{}\": {}", word.substr(0, 40), command);
  }
  bad_input("the --score command printed no number: {}", command);
}

}  // namespace

double run_score_command(std::string command, const Path& model, std::optional<double> timeout) {
  constexpr double kDefaultSeconds = 24 * 3600;  // it may evaluate a whole data set
  const double seconds = timeout.value_or(kDefaultSeconds);
  if (!(seconds > 0)) bad_input("--timeout takes a number of seconds above 0");
  if (command.find("{}") == std::string::npos) bad_input("the --score command needs {{}} where the model's path goes");
  const std::string word = shell_word(system_shell(), model.string());
  for (size_t at = 0; (at = command.find("{}", at)) != std::string::npos; at += word.size())
    command.replace(at, 2, word);

  const CommandResult result = run_program(shell_command(command), seconds, {.is_interactive = true});
  if (result.timed_out) {
    bad_input("the --score command did not end in {:g} s (--timeout sets the limit): {}", seconds, command);
  }
  if (result.status != 0) bad_input("the --score command failed with status {}: {}", result.status, command);
  return last_number(result.printed, command);
}

}  // namespace opfit
