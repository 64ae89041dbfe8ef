#include "debug/command.h"

#include "support/platform/paths.h"
#include "support/words.h"

namespace opfit {

ModelCommand::ModelCommand(Strings words, double seconds) : words_(std::move(words)), seconds_(seconds) {
  Strings quoted;
  for (const std::string& word : words_) quoted.push_back(word == "{}" ? word : shell_word(word));
  text_ = join(quoted, " ");
  if (text_.find("{}") == std::string::npos) bad_input("the command needs {{}} where the model's path goes");
  if (!(seconds > 0)) bad_input("--timeout takes a number of seconds above 0");

  // It runs elsewhere, so the files that it names here get their full paths. A bare program is looked up in PATH.
  for (std::string& word : words_) {
    std::error_code ignored;
    const bool is_bare_program = &word == words_.data() && !Path(word).has_parent_path();
    if (!is_bare_program && std::filesystem::is_regular_file(word, ignored)) word = absolute_path(word).string();
  }
}

CommandResult ModelCommand::run(const Path& model) const {
  const Path path = absolute_path(model);
  Strings words = words_;
  for (std::string& word : words) {
    for (size_t at = 0; (at = word.find("{}", at)) != std::string::npos; at += path.string().size()) {
      word.replace(at, 2, path.string());
    }
  }
  return run_program(words, seconds_, {.folder = path.parent_path()});
}

}  // namespace opfit
