#include "language/tokenizer.h"

#include "formats/side_files.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr std::string_view kFileName = "tokenizer.json";

Path given_file(const std::string& given) {
  const Path path = std::filesystem::is_directory(given) ? Path(given) / kFileName : Path(given);
  if (!std::filesystem::exists(path)) bad_input("--tokenizer: {} does not exist", path.string());
  return path;
}

Path tokenizer_file(const std::string& given, const std::vector<Path>& models) {
  if (!given.empty()) return given_file(given);
  const std::optional<Path> found = side_file(models, kFileName);
  if (!found) {
    bad_input("text needs a tokenizer, and there is no {} beside {}; put it there, or name it with --tokenizer",
              kFileName, models.at(0).string());
  }
  return *found;
}

Ints tokens_in(const std::string& numbers) {
  Ints tokens;
  for (const std::string& word : split_list(numbers)) tokens.push_back(parse_integer(word).value());
  return tokens;
}

}  // namespace

Tokenizer::Tokenizer(const std::string& given, const std::vector<Path>& models) : path_(tokenizer_file(given, models)) {
  const Strings around = ask("tokenizer", {path_.string()});
  before_text_ = tokens_in(around.at(0));
  after_text_ = tokens_in(around.at(1));
}

Strings Tokenizer::ask(const std::string& verb, const Strings& arguments) try {
  Strings request{verb};
  request.insert(request.end(), arguments.begin(), arguments.end());
  return process_.ask(request, fmt::format("cannot use {}", path_.string()));
} catch (const MissingRuntime& cause) {
  bad_input("text needs the tokenizers package: {}", cause.what());
} catch (const Refusal& cause) {
  bad_input("{}", cause.what());
}

std::vector<Ints> Tokenizer::encode(const Strings& texts) {
  std::vector<Ints> encoded;
  for (const std::string& numbers : ask("encode", texts)) encoded.push_back(tokens_in(numbers));
  return encoded;
}

std::string Tokenizer::decode(const Ints& tokens) {
  Strings words;
  for (const int64_t token : tokens) words.push_back(std::to_string(token));
  return ask("decode", words).at(0);
}

std::vector<Path> side_places(const std::string& tokenizer, std::vector<Path> models) {
  if (!tokenizer.empty()) models.insert(models.begin(), given_file(tokenizer));
  return models;
}

}  // namespace opfit
