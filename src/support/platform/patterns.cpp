#include "support/platform/patterns.h"

#include <fnmatch.h>
#include <regex.h>

#include "support/error.h"

namespace opfit {

bool matches_glob(const std::string& glob, const std::string& text) {
  return fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

bool matches_glob_ignoring_case(const std::string& glob, const std::string& text) {
  return fnmatch(glob.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

struct Pattern::Compiled : regex_t {};

Pattern::Pattern(const std::string& expression) {
  auto compiled = std::make_unique<Compiled>();
  if (const int error = regcomp(compiled.get(), expression.c_str(), REG_EXTENDED | REG_NOSUB | REG_NEWLINE)) {
    std::string cause(200, '\0');
    regerror(error, compiled.get(), cause.data(), cause.size());
    bad_input("\"{}\" is not a regular expression: {}", expression, cause.c_str());
  }
  compiled_.reset(compiled.release(), [](Compiled* done) {
    regfree(done);
    delete done;
  });
}

bool Pattern::is_in(const std::string& text) const {
  return regexec(compiled_.get(), text.c_str(), 0, nullptr, 0) == 0;
}

}  // namespace opfit
