#pragma once

#include <optional>

#include "support/platform/file.h"
#include "support/text.h"

namespace opfit {

// What the files beside a decoder say about its special tokens.
struct GenerationConfig {
  std::optional<int64_t> begin;
  Ints ends;
  std::string end_text;  // the end token as the tokenizer spells it, where no file gives its number
  // How a decoder that follows an encoder starts: for each place, the tokens among which it chooses.
  std::vector<Ints> opening;
  Ints suppressed;
  Ints suppressed_at_first;
};

// From generation_config.json, genai_config.json, config.json and tokenizer_config.json, beside any of `places`.
GenerationConfig read_generation_config(const std::vector<Path>& places);

}  // namespace opfit
