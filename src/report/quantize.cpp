#include "report/quantize.h"

#include <cmath>

#include "support/words.h"

namespace opfit {
namespace {

std::vector<std::string> noise_lines(const std::vector<NoiseLevel>& levels) {
  std::vector<std::string> lines;
  for (const NoiseLevel& level : levels) {
    lines.push_back(fmt::format("{}{}  {:.1f} dB (error {:.2g}%)", level.op.empty() ? "" : level.op + " ", level.name,
                                level.decibels, 100 * std::pow(10, -level.decibels / 20)));
  }
  return lines;
}

}  // namespace

std::string to_text(const QuantizationReport& report) {
  const std::string origin = report.samples > 0 ? counted(report.samples, "sample") : "saved ranges";
  std::string text = row("quantized", fmt::format("{}, from {}", report.mode, origin)) + rows("", report.data);
  text += rows("noise", noise_lines(report.outputs)) + rows("costliest", noise_lines(report.costliest));
  if (report.score) text += row("score", fmt::format("{:g} in float, {:g} now", *report.float_score, *report.score));
  if (!report.lifted.empty()) text += row("lifted", join(report.lifted, ", "));
  return text;
}

Json to_json(const NoiseLevel& level) {
  Json json = Json::object({{"name", level.name}, {"decibels", level.decibels}});
  if (!level.op.empty()) json.set("op", level.op);
  return json;
}

Json to_json(const QuantizationReport& report) {
  return Json::object({{"mode", report.mode},
                       {"samples", report.samples},
                       {"data", Json::list(report.data)},
                       {"outputs", Json::list(report.outputs)},
                       {"costliest", Json::list(report.costliest)},
                       {"float_score", report.float_score ? Json(*report.float_score) : Json()},
                       {"score", report.score ? Json(*report.score) : Json()},
                       {"lifted", Json::list(report.lifted)}});
}

std::string progress_bar(const std::string& stage, size_t done, size_t total) {
  constexpr size_t kWidth = 30;
  if (done >= total) return "\r\x1B[K";
  return fmt::format("\r{} [{:<{}}] {}/{}\x1B[K", stage, std::string(kWidth * done / total, '#'), kWidth, done, total);
}

}  // namespace opfit
