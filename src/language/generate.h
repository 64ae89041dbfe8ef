#pragma once

#include "language/decoder.h"
#include "language/generation_config.h"

// Lets a decoder write.
namespace opfit {

enum class Stop : uint8_t { end_token, max_tokens, full_cache };

struct Continuation {
  Ints tokens;
  Stop stop = Stop::max_tokens;
};

// A text for a decoder to read from its start.
struct Passage {
  Ints tokens;
  NamedTensors context;
};

int64_t top_token(std::span<const float> logits);

// The config's opening, with the decoder's own choice wherever it has one, such as the language that it hears.
Ints opening_for(Decoder& decoder, const NamedTensors& context, const GenerationConfig& config);

// Starts anew with `prompt`, and takes the likeliest token each time.
Continuation generate(Decoder& decoder, const Passage& prompt, const GenerationConfig& config, int64_t max_tokens);

// What the decoder says of an encoder's output, with its opening.
Passage transcript_of(Decoder& decoder, const NamedTensors& context, const GenerationConfig& config);

// Up to `length` tokens, drawn from the decoder's own predictions after a random first one. A seed gives the same text.
Passage sampled_passage(Decoder& decoder, const NamedTensors& context, const GenerationConfig& config, int64_t length,
                        uint32_t seed);

}  // namespace opfit
