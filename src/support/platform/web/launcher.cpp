#include "support/platform/launcher.h"

#include <system_error>

// A web page cannot start programs, so no Process or OutputLog ever exists.
namespace opfit {
namespace {

[[noreturn]] void cannot_start() { throw std::system_error(std::make_error_code(std::errc::not_supported)); }

}  // namespace

Process::Process(const std::vector<std::string>& /*words*/, double /*seconds*/, const Setup& /*setup*/) {
  cannot_start();
}

bool Process::has_exited() const { return true; }

ExitStatus Process::end() { return {}; }

OutputLog::OutputLog() : file_(nullptr, std::fclose) { cannot_start(); }

int OutputLog::descriptor() const { return -1; }

void replace_process(const std::vector<std::string>& /*words*/) { cannot_start(); }

}  // namespace opfit
