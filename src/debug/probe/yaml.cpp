#include <yaml-cpp/yaml.h>

#include "debug/probe/probe.h"
#include "target/profile.h"

namespace opfit::probing {
namespace {

std::string quoted(const std::string& text) {
  YAML::Emitter emitter;
  emitter << YAML::DoubleQuoted << text;
  return emitter.c_str();
}

std::string items(const Strings& limits, std::string_view indent) {
  std::string text;
  for (const std::string& limit : limits) text += fmt::format("{}- {{{}, grade: observed}}\n", indent, limit);
  return text;
}

}  // namespace

std::string to_yaml(const Learned& learned, const ProbedCompiler& compiler, const Heading& heading) {
  const std::string_view format = compiler.format->dialect.id;
  // Version 1, because the samples' keys were found by counting axes from the end.
  std::string text = fmt::format("version: 1\ndescription: Learned by opfit probe from {} models\nformat: {}\n",
                                 compiler.dtype, format);
  if (compiler.opset != 0) text += fmt::format("opset: {}\n", compiler.opset);
  text += fmt::format("source: {}\nfallback: {}\n", quoted(heading.source), heading.fallback);
  text += "grade: unverified  # for the ops that are not listed: they were not tried\n";

  Strings needs;
  for (const auto& [key, value] : learned.quantization) needs.push_back(fmt::format("{}: {}", key, value));
  if (!needs.empty()) text += fmt::format("quantization: {{{}}}\n", join(needs, ", "));
  if (!learned.every_op.empty()) text += "every_op:\n" + items(learned.every_op, "  ");

  text += "ops:\n";
  for (const auto& [op, limits] : learned.ops) text += fmt::format("  {}:\n{}", op, items(limits, "    "));
  for (const std::string& op : learned.refused_ops) {
    text += fmt::format("  {}: {{allowed: false, grade: observed, note: the compiler refused this op}}\n", op);
  }
  return text;
}

}  // namespace opfit::probing
