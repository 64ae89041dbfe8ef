#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

// Which of the vendors' runtimes and compilers are there, and getting the compilers.
namespace opfit {

struct RuntimeStatus {
  std::string name;  // for --on
  bool is_compiler = false;
  bool is_installed = false;
  std::string version;  // empty if it is not installed, or does not tell
  std::string python;   // the one that runs it; empty for a runtime that needs none
  std::string install;  // the command that gets it, if it is not there
};

struct DoctorResult {
  std::string version;  // opfit's
  std::string python;   // the one that runs the vendors' runtimes
  std::string python_version;
  std::string compilers_folder;
  std::vector<RuntimeStatus> runtimes;
  std::vector<std::string> warnings;
};

// Looks only at what is installed, and loads none of it.
DoctorResult doctor();

// What the user should know before a compiler is installed.
struct InstallPlan {
  std::string name;
  std::string title;
  std::string folder;
  std::vector<std::string> packages;  // as pip is asked for them
  int64_t bytes = 0;                  // about so much, once installed
  std::string needs;
  std::string licence;
};

struct InstallOptions {
  std::string name;
  // Called before anything is downloaded, and must return true for the work to go on. Unset, it counts as a no.
  std::function<bool(const InstallPlan&)> consent;
  std::function<void(const std::string& step)> progress;
};

struct InstallResult {
  InstallPlan plan;
  std::string version;
  bool was_installed = false;  // already, so that nothing was done
};

// Sets a vendor's compiler up with pip, in a virtual environment of its own, which appears whole or not at all.
InstallResult install(const InstallOptions& options);

}  // namespace opfit
