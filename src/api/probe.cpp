#include "opfit/probe.h"

#include <algorithm>

#include "api/errors.h"
#include "debug/command.h"
#include "debug/probe/probe.h"
#include "formats/common/probe_support.h"
#include "formats/formats.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr double kDefaultSeconds = 120;
constexpr int kMostTimeoutsInARow = 5;
constexpr size_t kShownOfOutput = 600;

std::string one_of(std::string_view flag, const std::string& given, const Strings& choices) {
  std::string word = lowercase(given.empty() ? choices[0] : given);
  if (std::find(choices.begin(), choices.end(), word) == choices.end()) {
    bad_input("{} takes {}, not \"{}\"", flag, join(choices, ", "), given);
  }
  return word;
}

Strings with_default_first(Strings choices, std::string_view usual) {
  std::ranges::stable_partition(choices, [&](const std::string& choice) { return choice == usual; });
  return choices;
}

const Format& format_to_probe(const ProbeOptions& options) {
  Strings ids;
  for (const Format* format : formats()) {
    if (format->probing == nullptr) continue;
    ids.emplace(format->probing->is_default ? ids.begin() : ids.end(), format->dialect.id);
  }
  return *format_with_id(one_of("--format", options.format, ids));
}

probing::ProbedCompiler what_to_probe(const ProbeOptions& options) {
  const Format& format = format_to_probe(options);
  check_opset_applies(format, options.opset);
  const std::string type =
      one_of(fmt::format("for {}, --type", format.dialect), options.type, split_list(format.probing->types));
  return {&format, dtype_named(type).value(), options.opset, options.thorough};
}

std::optional<Pattern> pattern_of(const std::string& expression) {
  return expression.empty() ? std::nullopt : std::optional(Pattern(expression));
}

class Compiler {
 public:
  explicit Compiler(const ProbeOptions& options)
      : command(options.command, options.timeout.value_or(kDefaultSeconds)),
        accept_(pattern_of(options.accept)),
        reject_(pattern_of(options.reject)) {}

  bool accepts(const Path& model) {
    const CommandResult result = command.run(model);
    if (++calls == 1) first = result;
    timeouts += result.timed_out ? 1 : 0;
    timeouts_in_a_row_ = result.timed_out ? timeouts_in_a_row_ + 1 : 0;
    require(timeouts_in_a_row_ < kMostTimeoutsInARow || accepted > 0,
            "{} ran out of time on each of {} models (--timeout sets the limit). Nothing was written", command.text(),
            kMostTimeoutsInARow);
    const bool is_taken = result.status == 0 && (!accept_ || accept_->is_in(result.printed)) &&
                          !(reject_ && reject_->is_in(result.printed));
    accepted += is_taken ? 1 : 0;
    return is_taken;
  }

  const ModelCommand command;
  CommandResult first;
  int calls = 0;
  int accepted = 0;
  int timeouts = 0;

 private:
  std::optional<Pattern> accept_;
  std::optional<Pattern> reject_;
  int timeouts_in_a_row_ = 0;
};

void require_some_accepted(const Compiler& compiler) {
  if (compiler.calls == 0) bad_input("no model can be written in this format and opset");
  const std::string_view printed = trimmed(compiler.first.printed);
  require(compiler.accepted > 0,
          "none of {} was accepted, so nothing was written. Check the command, --accept, --format and --type. On the "
          "first model it ended with status {} and printed:\n{}",
          counted(compiler.calls, "model"), compiler.first.status,
          printed.substr(printed.size() - std::min(printed.size(), kShownOfOutput)));
}

}  // namespace

ProbeResult probe(const ProbeOptions& options) try {
  probing::ProbedCompiler probed = what_to_probe(options);
  const Strings fallbacks = with_default_first({"none", "cpu", "one-segment"}, probed.format->probing->fallback);
  const std::string fallback = one_of("--fallback", options.fallback, fallbacks);
  const std::string extension = extension_of(options.output);
  if (extension != ".yaml" && extension != ".yml")
    bad_input("the profile's name should end in .yaml: {}", options.output);
  Compiler compiler(options);
  StagedFiles files(options.output);
  Sink& sink = files.create();

  probed.accepts = [&](const Path& model, const std::string& op) {
    if (options.progress) options.progress(compiler.calls, op);
    return compiler.accepts(model);
  };
  const probing::Learned learned = probing::learn(probed);
  require_some_accepted(compiler);
  sink.write(probing::to_yaml(learned, probed, {"a probe of " + compiler.command.text(), fallback}));
  files.commit();

  ProbeResult result{.output = options.output,
                     .calls = compiler.calls,
                     .limits = static_cast<int>(learned.every_op.size()),
                     .refused_ops = learned.refused_ops,
                     .warnings = learned.warnings};
  for (const auto& [op, limits] : learned.ops) {
    result.accepted_ops.push_back(op);
    result.limits += static_cast<int>(limits.size());
  }
  if (compiler.timeouts > 0) {
    result.warnings.push_back(
        fmt::format("{} ran out of time and counted as refused", counted(compiler.timeouts, "call")));
  }
  if (compiler.accepted == compiler.calls) {
    result.warnings.emplace_back(
        "every model was accepted. If the compiler ends with status 0 when it leaves a layer to the CPU, give --accept "
        "or --reject");
  }
  return result;
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
