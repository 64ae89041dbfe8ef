#include "report/doctor.h"

#include "support/words.h"

namespace opfit {
namespace {

std::string status_lines(const DoctorResult& result, bool of_compilers) {
  std::string text;
  for (const RuntimeStatus& runtime : result.runtimes) {
    if (runtime.is_compiler != of_compilers) continue;
    const std::string state = !runtime.is_installed     ? "missing"
                              : runtime.version.empty() ? "installed"
                                                        : runtime.version;
    const bool is_elsewhere = runtime.is_installed && runtime.python != result.python;
    const std::string line =
        fmt::format("{:<14}{:<13} {}", runtime.name, state, is_elsewhere ? runtime.python : runtime.install);
    text += fmt::format("  {}\n", printable(trimmed(line)));
  }
  return text;
}

}  // namespace

std::string to_text(const DoctorResult& result) {
  const std::string python = result.python_version.empty()
                                 ? "no Python"
                                 : fmt::format("Python {} at {}", result.python_version, result.python);
  return fmt::format("opfit {}, with {}\n\nRuntimes\n{}\nCompilers for NPUs\n{}", result.version, printable(python),
                     status_lines(result, false), status_lines(result, true)) +
         (result.warnings.empty() ? "" : "\n") + rows("warning", result.warnings);
}

Json to_json(const DoctorResult& result) {
  Json runtimes = Json::array();
  for (const RuntimeStatus& runtime : result.runtimes) {
    runtimes.push(Json::object({{"name", runtime.name},
                                {"is_compiler", runtime.is_compiler},
                                {"is_installed", runtime.is_installed},
                                {"version", text_or_null(runtime.version)},
                                {"python", text_or_null(runtime.python)},
                                {"install", text_or_null(runtime.install)}}));
  }
  return Json::object({{"version", result.version},
                       {"python", result.python},
                       {"python_version", text_or_null(result.python_version)},
                       {"compilers_folder", text_or_null(result.compilers_folder)},
                       {"runtimes", runtimes},
                       {"warnings", Json::list(result.warnings)}});
}

std::string to_text(const InstallPlan& plan) {
  return fmt::format("{}: {}\n", plan.name, plan.title) + row("packages", join(plan.packages, " ")) +
         row("size", "about " + size_text(plan.bytes)) + row("into", plan.folder) + row("needs", plan.needs) +
         row("licence", plan.licence);
}

std::string to_text(const InstallResult& result) {
  const std::string name = result.version.empty() ? result.plan.name : result.plan.name + " " + result.version;
  return printable(result.was_installed ? fmt::format("{} is in {} already", name, result.plan.folder)
                                        : fmt::format("installed {} in {}", name, result.plan.folder)) +
         "\n";
}

Json to_json(const InstallResult& result) {
  return Json::object({{"name", result.plan.name},
                       {"version", text_or_null(result.version)},
                       {"folder", result.plan.folder},
                       {"was_installed", result.was_installed},
                       {"packages", Json::list(result.plan.packages)},
                       {"bytes", result.plan.bytes},
                       {"licence", result.plan.licence}});
}

}  // namespace opfit
