#pragma once

#include "language/decoder.h"
#include "language/generation_config.h"

// Generates text with a decoder.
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

// The tokens that the config starts a text with. Where it offers several, as for Whisper's language, the decoder picks.
Ints opening_for(Decoder& decoder, const NamedTensors& context, const GenerationConfig& config);

// Starts anew with `prompt`, and takes the likeliest token each time.
Continuation generate(Decoder& decoder, const Passage& prompt, const GenerationConfig& config, int64_t max_tokens);

// The text that the decoder generates from an encoder's output, with its opening tokens.
Passage transcript_of(Decoder& decoder, const NamedTensors& context, const GenerationConfig& config);

// Up to `length` tokens, drawn from the decoder's own predictions after a random first one. A seed gives the same text.
Passage sampled_passage(Decoder& decoder, const NamedTensors& context, const GenerationConfig& config, int64_t length,
                        uint32_t seed);

}  // namespace opfit
