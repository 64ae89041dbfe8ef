#pragma once

#include "runtime/runtime_process.h"

namespace opfit {

// Turns text into tokens and back, with the `tokenizers` package in a Python process.
class Tokenizer {
 public:
  // `given` is --tokenizer: a file, a folder, or empty for the tokenizer.json beside any of `models`.
  // BadInput if there is none, or if the package is missing or cannot read it.
  Tokenizer(const std::string& given, const std::vector<Path>& models);

  std::vector<Ints> encode(const Strings& texts);  // without the special tokens around a text
  std::string decode(const Ints& tokens);          // leaves special tokens out
  const Ints& before_text() const { return before_text_; }
  const Ints& after_text() const { return after_text_; }
  const Path& path() const { return path_; }

 private:
  Strings ask(const std::string& verb, const Strings& arguments);

  Path path_;
  RuntimeProcess process_;
  Ints before_text_;
  Ints after_text_;
};

// The files beside which a model's tokenizer and configs may lie: the tokenizer that was given, if any, and `models`.
std::vector<Path> side_places(const std::string& tokenizer, std::vector<Path> models);

}  // namespace opfit
