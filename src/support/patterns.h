#pragma once

#include <memory>
#include <string>

// The patterns that users know from the shell and from grep. They mean the same on every system.
namespace opfit {

// With *, ? and [...], and \ before a letter that stands for itself. A * also matches / and a leading dot.
bool matches_glob(std::string_view glob, std::string_view text);
bool matches_glob_ignoring_case(std::string_view glob, std::string_view text);

// A POSIX extended regular expression, as grep -E takes it. std::regex would overflow the stack on a long log.
class Pattern {
 public:
  explicit Pattern(const std::string& expression);  // BadInput if it is not valid
  bool is_in(std::string_view text) const;          // within one of its lines

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace opfit
