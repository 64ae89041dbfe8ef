#pragma once

#include <memory>
#include <string>

// The patterns that users know from the shell and from grep.
namespace opfit {

// With *, ? and [...]. A * also matches / and a leading dot.
bool matches_glob(const std::string& glob, const std::string& text);
bool matches_glob_ignoring_case(const std::string& glob, const std::string& text);

// A POSIX extended regular expression, as grep -E takes it. std::regex would overflow the stack on a long log.
class Pattern {
 public:
  explicit Pattern(const std::string& expression);  // BadInput if it is not valid
  bool is_in(const std::string& text) const;

 private:
  struct Compiled;
  std::shared_ptr<Compiled> compiled_;
};

}  // namespace opfit
