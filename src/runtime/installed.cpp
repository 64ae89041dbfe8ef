#include "runtime/installed.h"

#include "runtime/python.h"
#include "runtime/vendor_compiler.h"
#include "support/platform/process.h"
#include "support/platform/system.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr std::pair<const char*, const char*> kScripts[] = {
#include "embedded/versions.inc"
};

// Of the script's line for this module.
std::optional<std::string> version_in(const std::string& printed, const std::string& module) {
  const std::string start = fmt::format("found {} ", module);
  const size_t place = printed.find(start);
  if (place == std::string::npos) return std::nullopt;
  const size_t first = place + start.size();
  const std::string version = printed.substr(first, printed.find('\n', first) - first);
  return version == "unknown" ? "" : version;
}

}  // namespace

Installed installed_in(const std::string& python, bool is_isolated, const Strings& runtimes) try {
  Strings words = python_command(python, is_isolated, kScripts[0].second);
  for (const std::string& name : runtimes) {
    const RuntimeDefinition& runtime = Runtime::parse(name, false).definition();
    words.push_back(runtime.module + "," + join(runtime.packages, ","));
  }
  const CommandResult done = run_program(words, Child::kSecondsToStart);
  const std::optional<std::string> python_version = version_in(done.printed, "python");
  if (done.status != 0 || !python_version) {
    throw MissingRuntime(fmt::format("{} does not work as Python 3.8 or later: {}", python, failure_of(done)));
  }
  Installed installed{.python_version = *python_version};
  for (const std::string& name : runtimes) {
    if (const auto version = version_in(done.printed, Runtime::parse(name, false).definition().module))
      installed.versions[name] = *version;
  }
  return installed;
} catch (const BadInput& fault) {
  throw MissingRuntime(fault.what());
}

Installed installed_for_compiler(const std::string& name) {
  const std::optional<Path> own = own_python(name);
  return installed_in(own ? own->string() : find_python(), own.has_value(), {name});
}

std::optional<std::string> wrong_system_text(const std::string& name) {
  if (!Runtime::parse(name, false).definition().compiler->is_only_for_linux || system_name() == "Linux") return {};
  return fmt::format(
      "opfit runs {} only on Linux, and this is {}; run opfit there, or reach a Linux machine with --via", name,
      system_name());
}

std::string missing_compiler_text(const std::string& name) {
  if (const std::optional<std::string> text = wrong_system_text(name)) return *text;
  if (own_python(name)) {
    return fmt::format("{0} does not work; delete {1}, and `opfit install {0}` sets it up again", name,
                       (compilers_folder() / name).string());
  }
  return fmt::format("{0} is not installed; `opfit install {0}` sets it up", name);
}

}  // namespace opfit
