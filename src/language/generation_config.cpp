#include "language/generation_config.h"

#include <algorithm>

#include "formats/common/json.h"
#include "formats/side_files.h"
#include "support/error.h"
#include "support/words.h"

namespace opfit {
namespace {

// One number, a list of them, or the values of an object.
Ints tokens_in(const Json& value) {
  Ints tokens;
  for (const Json& item : value) {
    if (item.is_number_integer()) tokens.push_back(item.get<int64_t>());
  }
  return tokens;
}

class Configs {
 public:
  explicit Configs(const std::vector<Path>& places) {
    for (const char* name : {"generation_config.json", "genai_config.json", "config.json", "tokenizer_config.json"}) {
      const std::optional<Path> path = side_file(places, name);
      if (!path) continue;
      const Json keys = parse_json(without_bom(MappedFile(*path).text()));
      // Any program may keep a config.json.
      if (!keys.is_object() && path->filename() != "config.json") bad_input("{} is not valid JSON", path->string());
      files_.push_back(path->filename() == "genai_config.json" ? part_at(keys, "/model") : keys);
    }
  }

  Json at(const std::string& pointer) const {
    for (const Json& keys : files_) {
      if (Json found = part_at(keys, pointer); !found.is_null()) return found;
    }
    return {};
  }

  Ints tokens(const std::string& pointer) const { return tokens_in(at(pointer)); }

 private:
  std::vector<Json> files_;
};

// Whisper's is its start token, a language, a task, and the token that turns timestamps off.
std::vector<Ints> opening_of(const Configs& configs) {
  std::vector<Ints> opening{configs.tokens("/decoder_start_token_id")};
  if (opening[0].empty()) return {};
  if (const Ints languages = configs.tokens("/lang_to_id"); !languages.empty()) {
    opening.insert(opening.end(), {languages, configs.tokens("/task_to_id/transcribe")});
  } else {
    for (const Json& forced : configs.at("/forced_decoder_ids")) opening.push_back(tokens_in(part_at(forced, "/1")));
  }
  const Ints plain = configs.tokens("/no_timestamps_token_id");
  if (std::ranges::count(opening, plain) == 0) opening.push_back(plain);
  std::erase(opening, Ints());
  return opening;
}

}  // namespace

GenerationConfig read_generation_config(const std::vector<Path>& places) {
  const Configs configs(places);
  GenerationConfig config{.ends = configs.tokens("/eos_token_id"),
                          .opening = opening_of(configs),
                          .suppressed = configs.tokens("/suppress_tokens"),
                          .suppressed_at_first = configs.tokens("/begin_suppress_tokens")};
  if (const Ints begin = configs.tokens("/bos_token_id"); !begin.empty()) config.begin = begin[0];
  for (const char* pointer : {"/eos_token", "/eos_token/content"}) {
    if (const Json text = configs.at(pointer); text.is_string()) config.end_text = text.get<std::string>();
  }
  return config;
}

}  // namespace opfit
