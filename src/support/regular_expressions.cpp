#define BOOST_REGEX_STANDALONE
#define BOOST_REGEX_NO_W32  // so that letters are classed alike everywhere
#include <boost/regex.hpp>

#include "support/error.h"
#include "support/patterns.h"

namespace opfit {

struct Pattern::Compiled {
  std::string text;
  boost::regex expression;
};

Pattern::Pattern(const std::string& expression) try
    : compiled_(
          new Compiled{expression, boost::regex(expression, boost::regex::extended & ~boost::regex::no_bk_refs)}) {
} catch (const boost::regex_error& error) {
  const std::string_view cause = error.what();
  bad_input("\"{}\" is not a regular expression: {}", expression, cause.substr(0, cause.find(".  ")));
}

bool Pattern::is_in(std::string_view text) const try {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (boost::regex_search(line.data(), line.data() + line.size(), compiled_->expression, boost::match_any))
      return true;
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
  return false;
} catch (const std::runtime_error&) {
  bad_input("\"{}\" takes too long to search for; write it with fewer repeats", compiled_->text);
}

}  // namespace opfit
