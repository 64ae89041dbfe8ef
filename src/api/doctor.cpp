#include "opfit/doctor.h"

#include <algorithm>
#include <utility>

#include "api/errors.h"
#include "runtime/installed.h"
#include "runtime/python.h"
#include "runtime/vendor_compiler.h"
#include "support/platform/lock.h"
#include "support/platform/paths.h"
#include "support/platform/process.h"
#include "support/platform/system.h"
#include "support/words.h"

namespace opfit {
namespace {

namespace fs = std::filesystem;

const RuntimeDefinition& definition_of(const std::string& name) { return Runtime::parse(name, false).definition(); }

std::string install_command(const RuntimeDefinition& runtime) {
  if (runtime.compiler)
    return (wrong_system_text(runtime.name) ? "on Linux: opfit install " : "opfit install ") + runtime.name;
  return shell_line({find_python(), "-m", "pip", "install", runtime.packages.at(0)});
}

template <class Look>
Installed or_warn(const Look& look, DoctorResult& result) try {
  return look();
} catch (const MissingRuntime& cause) {
  result.warnings.emplace_back(cause.what());
  return {};
}

const RuntimeDefinition& compiler_named(const std::string& name) {
  Strings compilers;
  for (const std::string& each : runtime_names()) {
    const RuntimeDefinition& runtime = definition_of(each);
    if (runtime.compiler) compilers.push_back(each);
    if (each != lowercase(name)) continue;
    if (runtime.compiler) return runtime;
    if (!runtime.packages.empty()) bad_input("{} needs no environment of its own: {}", each, install_command(runtime));
  }
  bad_input("opfit installs {}, and \"{}\" is none of them", join(compilers, ", "), name);
}

InstallPlan plan_for(const RuntimeDefinition& runtime) {
  const Path folder = compilers_folder();
  if (folder.empty()) bad_input("there is no home folder to install into; OPFIT_COMPILERS names another");
  const VendorCompiler& compiler = *runtime.compiler;
  InstallPlan plan{.name = runtime.name,
                   .title = compiler.title,
                   .folder = (folder / runtime.name).string(),
                   .bytes = compiler.installed_bytes,
                   .needs = compiler.needs,
                   .licence = compiler.licence};
  for (const Strings& words : compiler.pip_arguments) {
    std::ranges::copy_if(words, std::back_inserter(plan.packages), [](const auto& word) { return word[0] != '-'; });
  }
  return plan;
}

// Nothing if its folder is missing. One that is there but of no use may be the user's own, so it is never replaced.
std::optional<std::string> version_in_place(const InstallPlan& plan) {
  if (!fs::exists(fs::symlink_status(plan.folder))) return std::nullopt;
  try {
    const Installed found = installed_in(python_in(plan.folder).string(), true, {plan.name});
    if (!found.versions.empty()) return found.versions.at(plan.name);
  } catch (const MissingRuntime&) {  // as after an upgrade of the system's Python
  }
  bad_input("{} is there, but has no working {}; delete it, and try again", plan.folder, plan.name);
}

void set_up(const Path& environment, const RuntimeDefinition& runtime, const InstallOptions& options) {
  constexpr double kMostSeconds = 6 * 3600;
  const auto step = [&](const std::string& doing, const Strings& words) {
    if (options.progress) options.progress(doing);
    const CommandResult done = run_program(words, kMostSeconds);
    require(done.status == 0,
            "{} was not installed, since {} failed: {}\n  It needs {}. OPFIT_PYTHON names the Python.", runtime.name,
            doing, failure_of(done), runtime.compiler->needs);
  };
  // With -I, nothing is imported from the current folder or from PYTHONPATH.
  const std::string python = python_in(environment).string();
  step("making a virtual environment", {find_python(), "-I", "-m", "venv", environment.string()});
  for (const Strings& arguments : runtime.compiler->pip_arguments) {
    Strings words = {python, "-I", "-m", "pip", "install", "--no-input", "--disable-pip-version-check"};
    words.insert(words.end(), arguments.begin(), arguments.end());
    step("pip install " + shell_line(arguments), words);
  }
  step("importing " + runtime.module,
       {python, "-I", "-c", "import os; os.environ['ORT_DISABLE_TELEMETRY'] = '1'; import " + runtime.module});
}

// The environment gets its name last. What a killed run has left is removed by the next.
void install_whole(const RuntimeDefinition& runtime, const InstallPlan& plan, const InstallOptions& options) {
  const Path folder = Path(plan.folder).parent_path();
  fs::create_directories(folder);
  const FileLock lock(folder / fmt::format(".{}.lock", plan.name));
  require(lock.is_held(), "{} is being installed by another process", plan.name);
  const Path partial = folder / fmt::format(".{}.partial", plan.name);
  std::error_code error;
  remove_tree(partial, error);
  if (error) throw fs::filesystem_error("cannot remove", partial, error);
  const uintmax_t room = fs::space(folder).available;
  require(std::cmp_greater(room, plan.bytes),
          "{} needs {} MB, but {} has only {} MB free; OPFIT_COMPILERS names another", plan.name,
          plan.bytes / 1'000'000, folder.string(), room / 1'000'000);
  try {
    set_up(partial, runtime, options);
    fs::rename(partial, plan.folder);
  } catch (...) {
    remove_tree(partial, error);
    throw;
  }
}

}  // namespace

DoctorResult doctor() try {
  DoctorResult result{.version = version(), .python = find_python(), .compilers_folder = compilers_folder().string()};
  Strings in_python = runtime_names();
  std::erase_if(in_python, [](const std::string& name) { return !definition_of(name).is_in_python(); });
  const Installed usual = or_warn([&] { return installed_in(result.python, false, in_python); }, result);
  result.python_version = usual.python_version;

  for (const std::string& name : runtime_names()) {
    const RuntimeDefinition& runtime = definition_of(name);
    RuntimeStatus& status = result.runtimes.emplace_back(RuntimeStatus{name, runtime.compiler != nullptr, true});
    if (!runtime.is_in_python()) continue;
    const std::optional<Path> own = runtime.compiler ? own_python(name) : std::nullopt;
    const Installed installed = own ? or_warn([&] { return installed_for_compiler(name); }, result) : usual;
    status.is_installed = installed.versions.contains(name);
    if (status.is_installed) {
      status.version = installed.versions.at(name);
      status.python = own ? own->string() : result.python;
    } else {
      status.install = install_command(runtime);
      if (own) result.warnings.push_back(missing_compiler_text(name));
    }
  }
  return result;
} catch (...) {
  rethrow_as_error();
}

InstallResult install(const InstallOptions& options) try {
  const RuntimeDefinition& runtime = compiler_named(options.name);
  if (const std::optional<std::string> text = wrong_system_text(runtime.name)) decline("{}", *text);
  const InstallPlan plan = plan_for(runtime);
  if (const std::optional<std::string> version = version_in_place(plan)) return {plan, *version, true};
  require(options.consent && options.consent(plan), "{} was not installed, since you did not agree", plan.name);
  install_whole(runtime, plan, options);
  return {plan, version_in_place(plan).value_or("")};
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
