#include "report/targets.h"

#include "support/words.h"

namespace opfit {
namespace {

Json summary_json(const TargetInfo& target) {
  return Json::object({{"name", target.name},
                       {"description", target.description},
                       {"format", target.format},
                       {"fallback", target.fallback},
                       {"needs_quantization", target.needs_quantization}});
}

const char* fallback_text(const std::string& fallback) {
  if (fallback == "none") return "stops the model";
  return fallback == "cpu" ? "runs on the CPU" : "runs on the CPU, and so does all that follows from it";
}

std::string limit_text(const TargetLimit& limit, const TargetInfo& target) {
  std::string text = limit.text;
  if (limit.effect == "avoided") text += ", or convert looks for a better form";
  if (limit.effect == "fails" || limit.effect == "wrong")
    text += limit.effect == "fails" ? ", or the model fails" : ", or the numbers are wrong";
  if (!limit.note.empty()) text += "; " + limit.note;
  return fmt::format("{} ({}{})", text, limit.grade, limit.source == target.source ? "" : ": " + limit.source);
}

}  // namespace

std::string to_text(const std::vector<TargetInfo>& targets) {
  std::string text;
  const auto is_opset = [](const TargetInfo& target) { return target.name.find("-opset") != std::string::npos; };
  for (size_t i = 0; i < targets.size(); ++i) {
    const TargetInfo& target = targets[i];
    if (i > 0 && i + 1 < targets.size() && is_opset(targets[i - 1]) && is_opset(targets[i + 1])) {
      if (!text.ends_with("...\n")) text += "...\n";
    } else {
      text += fmt::format("{:<18} {:<12} {}\n", target.name, target.format, target.description);
    }
  }
  return text + "\n`opfit targets NAME` shows one's ops and limits. --target also takes a YAML file of your own.\n";
}

std::string to_text(const TargetInfo& target) {
  std::string text = printable(fmt::format("{}: {}", target.name, target.description)) + "\n";
  text += row("format", target.format + (target.needs_quantization ? ", quantized" : ""));
  text += row("source", target.source);
  text += row("refusals", fmt::format("a layer that is refused {}", fallback_text(target.fallback)));
  text += row("ops", target.takes_other_ops ? "all that the format has" : join(target.ops, ", "));
  const std::string* ops = nullptr;
  for (const TargetLimit& limit : target.limits) {
    if (!ops || *ops != limit.ops) text += "\n" + (limit.ops.empty() ? "Every op" : printable(limit.ops)) + "\n";
    ops = &limit.ops;
    text += row("", limit_text(limit, target));
  }
  return text;
}

Json to_json(const std::vector<TargetInfo>& targets) {
  Json list = Json::array();
  for (const TargetInfo& target : targets) list.push(summary_json(target));
  return Json::object({{"targets", list}});
}

Json to_json(const TargetInfo& target) {
  Json limits = Json::array();
  for (const TargetLimit& limit : target.limits) {
    limits.push(Json::object({{"ops", Json::list(split_list(limit.ops))},
                              {"limit", limit.text},
                              {"effect", limit.effect},
                              {"grade", limit.grade},
                              {"source", limit.source},
                              {"note", limit.note}}));
  }
  Json json = summary_json(target);
  json.set("source", target.source);
  json.set("takes_other_ops", target.takes_other_ops);
  json.set("ops", Json::list(target.ops));
  json.set("limits", limits);
  return json;
}

}  // namespace opfit
