#include "report/run.h"

#include "support/words.h"

namespace opfit {

std::string generation_summary(const RunResult& result) {
  const GeneratedText& said = *result.generated;
  return fmt::format("generated {} after {} on {} in {:.2f} s; stopped by: {}\n",
                     counted(std::ssize(said.tokens), "token"), said.prompt_tokens, printable(result.runtime),
                     result.seconds, said.stopped_by) +
         rows("notes", result.notes);
}

std::string to_text(const RunResult& result) {
  if (result.generated) return printable_lines(result.generated->text, "\n\t") + "\n";
  std::string text = fmt::format("ran {} on {} in {:.1f} ms\n", counted(result.samples, "sample"),
                                 printable(result.runtime), result.seconds * 1e3);
  text += rows("inputs", result.notes);
  for (const RunOutput& output : result.outputs) {
    text += row("output", fmt::format("{}  {}{}", output.array.name, output.array.type, output.array.shape));
    if (output.first_values.empty()) continue;
    std::vector<std::string> values;
    for (const double value : output.first_values) values.push_back(fmt::format("{:.6g}", value));
    int64_t count = 1;
    for (const int64_t size : output.array.shape) count *= size;
    text += row("", join(values, " ") + (count > std::ssize(values) ? " ..." : ""));
    if (count == 1) continue;
    text += row("", fmt::format("from {:.6g} to {:.6g}; the largest is at index {}", output.lowest, output.highest,
                                output.highest_at));
  }
  return text;
}

Json to_json(const RunResult& result) {
  Json outputs = Json::array();
  for (const RunOutput& output : result.outputs) {
    outputs.push(Json::object({{"name", output.array.name},
                               {"type", output.array.type},
                               {"shape", Json::list(output.array.shape)},
                               {"min", output.lowest},
                               {"max", output.highest},
                               {"argmax", output.highest_at},
                               {"first_values", Json::list(output.first_values)}}));
  }
  Json generated;
  if (const auto& said = result.generated) {
    generated = Json::object({{"text", said->text},
                              {"tokens", Json::list(said->tokens)},
                              {"prompt_tokens", said->prompt_tokens},
                              {"stopped_by", said->stopped_by}});
  }
  return Json::object({{"runtime", result.runtime},
                       {"samples", result.samples},
                       {"seconds", result.seconds},
                       {"outputs", outputs},
                       {"generated", generated},
                       {"notes", Json::list(result.notes)}});
}

}  // namespace opfit
