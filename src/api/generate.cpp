#include "api/generate.h"

#include <chrono>

#include "api/encoder.h"
#include "api/open_session.h"
#include "data/samples.h"
#include "language/text_data.h"
#include "language/tokenizer.h"
#include "support/words.h"
#include "verify/decoder_under_test.h"

namespace opfit {
namespace {

NamedTensors context_of(const RunOptions& options, const DecoderUnderTest& decoder, Strings& notes) {
  TextData text{options.data};
  if (text.has_text() ||
      (decoder.interface().context_inputs().empty() && !text.data.sources.empty() && text.data.encoder.empty()))
    bad_input("give either --prompt or --data, not both");
  if (!text.data.encoder.empty())
    notes = encode_sources(text.data, options.data.sources, decoder.model(),
                           {options.runtime, options.host, options.threads, 1, true});
  const InputSpecs inputs = decoder.interface().context_inputs();
  const std::vector<NamedTensors> contexts = text.contexts(decoder.interface(), 2);
  if (contexts.empty() && !inputs.empty())
    bad_input("there is no data for {}; give --data, and with --encoder the model that makes them from it",
              names_text(inputs));
  if (contexts.size() > 1) bad_input("--data holds several samples; give one");
  return contexts.empty() ? NamedTensors() : contexts[0];
}

bool starts_with(const Ints& tokens, const Ints& start) {
  return tokens.size() >= start.size() && std::equal(start.begin(), start.end(), tokens.begin());
}

// The special tokens that must come first are added, unless the prompt spells them out.
Ints prompt_tokens(const std::string& prompt, Tokenizer& tokenizer, Decoder& decoder, const NamedTensors& context,
                   const GenerationConfig& config) {
  Ints tokens = tokenizer.encode({prompt}).at(0);
  const bool has_opening = !context.empty() && !config.opening.empty();
  if (starts_with(tokens, has_opening ? config.opening[0] : tokenizer.before_text()) && !tokens.empty()) return tokens;
  if (!has_opening && tokens.empty())
    bad_input("the prompt gives no tokens, and no generation_config.json beside the model says how its text starts");
  const Ints start = has_opening ? opening_for(decoder, context, config) : tokenizer.before_text();
  tokens.insert(tokens.begin(), start.begin(), start.end());
  return tokens;
}

// Some tokenizers drop the blank with which a text starts, so the continuation is decoded in its place.
std::string text_after(Tokenizer& tokenizer, Ints prompt, const Ints& tokens) {
  const std::string before = tokenizer.decode(prompt);
  prompt.insert(prompt.end(), tokens.begin(), tokens.end());
  const std::string whole = tokenizer.decode(prompt);
  if (before.empty()) return std::string(trimmed(whole));
  return whole.starts_with(before) ? whole.substr(before.size()) : tokenizer.decode(tokens);
}

}  // namespace

RunResult generate_text(const RunOptions& options, const ModelUnderTest& model) {
  if (options.max_tokens < 1) bad_input("--max-tokens must be at least 1");
  const Runtime runtime =
      checked_runtime({options.model, options.runtime, options.shapes, options.host, options.threads});
  const std::optional<DecoderUnderTest> found = DecoderUnderTest::of(model);
  if (!found) {
    bad_input(
        "{} cannot generate text: that needs a model that takes tokens and gives logits over them, and whose other "
        "integer inputs are positions or a mask",
        options.model);
  }
  Tokenizer tokenizer(options.data.tokenizer, {options.model});
  GenerationConfig config = read_generation_config(side_places(options.data.tokenizer, {options.model}));
  if (config.ends.empty() && !config.end_text.empty()) {
    if (const Ints end = tokenizer.encode({config.end_text}).at(0); end.size() == 1) config.ends = end;
  }

  RunResult result;
  Passage prompt{.context = context_of(options, *found, result.notes)};
  RuntimeProcess process = make_runtime_process(options.host);
  Decoder decoder = found->load(process, runtime, options.threads);
  result.runtime = decoder.runtime();
  if (!found->rounds_activations() && !is_causal(decoder, prompt.context))
    bad_input("{} cannot generate text: it does not predict each token from those before it", options.model);

  const auto start = std::chrono::steady_clock::now();
  prompt.tokens = prompt_tokens(options.prompt, tokenizer, decoder, prompt.context, config);
  if (const int64_t room = found->interface().longest_text(); std::ssize(prompt.tokens) > room)
    bad_input("the prompt has {} tokens, but {} has room for {}", prompt.tokens.size(), options.model, room);
  const Continuation said = generate(decoder, prompt, config, options.max_tokens);
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  const Ints words(said.tokens.begin(), said.tokens.end() - (said.stop == Stop::end_token ? 1 : 0));
  result.generated = {text_after(tokenizer, prompt.tokens, words), said.tokens, std::ssize(prompt.tokens),
                      std::array{"end token", "max tokens", "full cache"}[static_cast<size_t>(said.stop)]};
  if (config.ends.empty())
    result.notes.emplace_back("no generation_config.json or config.json beside the model gives an end token");
  return result;
}

}  // namespace opfit
