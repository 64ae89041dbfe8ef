#include <fnmatch.h>

#include "support/graphs.h"
#include "support/patterns.h"
#include "support/platform/paths.h"
#include "support/shell.h"

namespace opfit::testing {
namespace {

TEST(Globs, AgreeWithTheCLibrary) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20000 && !HasFailure(); ++trial) {
    const auto text_of = [&](const std::vector<std::string>& pieces) {
      std::string text;
      for (size_t count = random() % 6; count > 0; --count) text += pieces[random() % pieces.size()];
      return text;
    };
    const std::string glob = text_of({"a", "B", "/", "*", "*", "?", "[a-c]", "[!a]", "[^B/]", "[]-]", "\\*", "]"});
    const std::string text = text_of({"a", "a", "b", "B", "/", "*", "]", "-"});
    EXPECT_EQ(matches_glob(glob, text), fnmatch(glob.c_str(), text.c_str(), 0) == 0) << glob << " " << text;
    EXPECT_EQ(matches_glob_ignoring_case(glob, text), fnmatch(glob.c_str(), text.c_str(), FNM_CASEFOLD) == 0);
  }
}

TEST(Globs, TakeWholeLetters) {
  EXPECT_TRUE(matches_glob("t?te/[模型]", "tête/型"));
  EXPECT_FALSE(matches_glob("t??te", "tête"));
  EXPECT_TRUE(matches_glob("x[0*", "x[0]"));
}

TEST(Pattern, SearchesLineByLine) {
  EXPECT_TRUE(Pattern("^(error|fault) [[:digit:]]{2}$").is_in("first\nfault 12\nlast"));
  EXPECT_TRUE(Pattern(R"(op\s+\w+ \(bad\))").is_in("the op  Add (bad)"));
  EXPECT_FALSE(Pattern("first[^x]*last").is_in("first\nlast"));
  EXPECT_TRUE(Pattern("a.*z").is_in(std::string(1 << 20, 'a') + "z"));
  EXPECT_FALSE(Pattern("Internal.*error").is_in("Internal" + std::string(1 << 20, 'a')));
  EXPECT_THROW(Pattern("(open"), BadInput);
}

TEST(Shells, GetWordsQuotedTheirOwnWay) {
  const std::vector<std::string> words = {"my python", R"(C:\a\b.onnx)", R"(C:\a b\)", R"("$x" & %y%'s)"};
  EXPECT_EQ(shell_line(Shell::posix, words), R"('my python' 'C:\a\b.onnx' 'C:\a b\' '"$x" & %y%'\''s')");
  EXPECT_EQ(shell_line(Shell::cmd, words), R"("my python" C:\a\b.onnx "C:\a b\\" """$x"" & "^%"y"^%"'s")");
  EXPECT_EQ(shell_line(Shell::powershell, words), R"(& 'my python' C:\a\b.onnx 'C:\a b\' '"$x" & %y%''s')");
  EXPECT_EQ(shell_word(Shell::powershell, "it’s"), "'it’’s'");
  EXPECT_EQ(windows_argument(R"(a\b\"c\)"), R"("a\b\\\"c\\")");
}

TEST(Paths, LeadDownwardsOnlyIfRelative) {
  for (const char* path : {"weights.bin", "./data/a", "a/../b"}) EXPECT_TRUE(leads_downwards(path)) << path;
  for (const char* path : {"/etc/a", "../a", "a/../../b"}) EXPECT_FALSE(leads_downwards(path)) << path;
}

}  // namespace
}  // namespace opfit::testing
