#include "language/generate.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace opfit {
namespace {

Floats next_logits(Decoder& decoder, const Ints& tokens) {
  const int64_t vocabulary = decoder.interface().ports().vocabulary;
  for (const int64_t token : tokens) {
    if (token < 0 || token >= vocabulary)
      bad_input("the model has {} tokens, but got token {}; is the tokenizer or config another model's?", vocabulary,
                token);
  }
  Floats logits = last_rows(decoder.read(tokens), 1).floats();
  const auto is_undefined = [](float logit) { return std::isnan(logit) || logit == INFINITY; };
  require(std::ranges::none_of(logits, is_undefined), "the model's logits are NaN or infinite");
  return logits;
}

void suppress(const Ints& tokens, Floats& logits) {
  for (const int64_t token : tokens) {
    if (token >= 0 && token < std::ssize(logits)) logits[token] = -INFINITY;
  }
}

// `share` is from 0 to 1.
int64_t drawn_token(const Floats& logits, double share) {
  const float highest = std::ranges::max(logits);
  std::vector<double> sums;
  double sum = 0;
  for (const float logit : logits) sums.push_back(sum += std::exp(logit - highest));
  return std::min(std::ranges::upper_bound(sums, share * sum) - sums.begin(), std::ssize(sums) - 1);
}

}  // namespace

int64_t top_token(std::span<const float> logits) { return std::ranges::max_element(logits) - logits.begin(); }

Ints opening_for(Decoder& decoder, const NamedTensors& context, const GenerationConfig& config) {
  Ints tokens;
  for (const Ints& choices : config.opening) {
    if (choices.size() == 1 || tokens.empty()) {
      tokens.push_back(choices[0]);
      continue;
    }
    decoder.start(context);
    const Floats logits = next_logits(decoder, tokens);
    tokens.push_back(std::ranges::max(choices, {}, [&](int64_t token) {
      return token >= 0 && token < std::ssize(logits) ? logits[token] : -INFINITY;
    }));
  }
  return tokens;
}

Continuation generate(Decoder& decoder, const Passage& prompt, const GenerationConfig& config, int64_t max_tokens) {
  decoder.start(prompt.context);
  Continuation result;
  for (Ints unread = prompt.tokens; std::ssize(result.tokens) < max_tokens; unread = {result.tokens.back()}) {
    if (decoder.room() < std::ssize(unread)) return {result.tokens, Stop::full_cache};
    Floats logits = next_logits(decoder, unread);
    suppress(config.suppressed, logits);
    if (result.tokens.empty()) suppress(config.suppressed_at_first, logits);
    result.tokens.push_back(top_token(logits));
    if (std::ranges::count(config.ends, result.tokens.back()) > 0) return {result.tokens, Stop::end_token};
  }
  return result;
}

Passage transcript_of(Decoder& decoder, const NamedTensors& context, const GenerationConfig& config) {
  constexpr int64_t kLongest = 64;
  Passage passage{opening_for(decoder, context, config), context};
  const Ints said = generate(decoder, passage, config, kLongest).tokens;
  if (!said.empty()) passage.tokens.insert(passage.tokens.end(), said.begin(), said.end() - 1);  // that one is not read
  return passage;
}

Passage sampled_passage(Decoder& decoder, const NamedTensors& context, const GenerationConfig& config, int64_t length,
                        uint32_t seed) {
  std::mt19937 random(seed);
  const auto share = [&] { return static_cast<double>(random()) / (static_cast<double>(std::mt19937::max()) + 1); };
  const int64_t vocabulary = decoder.interface().ports().vocabulary;
  Ints tokens;
  if (config.begin && *config.begin >= 0 && *config.begin < vocabulary) tokens.push_back(*config.begin);
  // Vocabularies tend to start with special tokens and bytes, and to go on with the commonest words.
  tokens.push_back(static_cast<int64_t>(static_cast<double>(vocabulary) * (0.02 + 0.08 * share())));
  decoder.start(context);
  length = std::min(length, decoder.room());
  for (Ints unread = tokens; std::ssize(tokens) < length; unread = {tokens.back()})
    tokens.push_back(drawn_token(next_logits(decoder, unread), share()));
  return {tokens, context};
}

}  // namespace opfit
