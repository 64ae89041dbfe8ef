// Chooses the text on which decoders are compared.

#include <algorithm>
#include <random>

#include "runtime/arrays.h"
#include "support/words.h"
#include "verify/generation.h"

namespace opfit {
namespace {

constexpr size_t kMostPassages = 4;

NamedTensors seeded_context(const TextInterface& model) {
  constexpr int64_t kLength = 12;
  std::mt19937 random(0);
  NamedTensors context;
  for (const InputSpec& input : model.context_inputs()) {
    Ints shape;
    for (const Dim size : input.type.shape)
      shape.push_back(size.is_known() ? size.value() : shape.empty() ? model.batch() : kLength);
    Floats values(element_count(shape));
    for (float& value : values) value = static_cast<float>(random() % 2001) / 1000 - 1;
    context.push_back({input.name, Tensor::of(shape, values)});
  }
  return context;
}

std::unique_ptr<Samples> samples_for(const DataOptions& data, const InputSpecs& inputs) {
  return std::make_unique<Samples>(inputs, data.sources, data.prepare, tensors_in_memory(data));
}

// Null if the data does not feed every input.
std::unique_ptr<Samples> whole_calls(const DataOptions& data, const InputSpecs& inputs) try {
  return samples_for(data, inputs);
} catch (const BadInput&) {
  return nullptr;
}

}  // namespace

// The windows of its text, or the tokens of its arrays if they are enough to judge by.
std::vector<Passage> GenerationComparer::passages_in_data() const {
  constexpr int64_t kFewestTokens = 32;
  constexpr int64_t kMostLogits = int64_t{1} << 26;
  const TextInterface& model = tested_.interface();
  std::vector<Ints> texts;
  if (text_.has_text()) {
    texts = text_.windows(model).tokens;
  } else if (!text_.data.sources.empty() && !has_real_context_) {
    // The arrays may be for either model. If they suit neither, the reference's inputs say why.
    std::unique_ptr<Samples> samples = whole_calls(text_.data, tested_.model().inputs);
    const size_t input = (samples ? model : reference_.interface()).ports().tokens;
    if (!samples) samples = samples_for(text_.data, reference_.model().inputs);
    for (size_t i = 0; i < std::min<size_t>(samples->size(), options_.samples); ++i) {
      const Tensor tokens = samples->at(i).at(input);
      Ints row = tokens.ints();
      row.resize(std::min(tokens.count(), tokens.shape().back()));
      if (std::ssize(row) >= kFewestTokens) texts.push_back(std::move(row));
    }
  }
  std::vector<Passage> passages;
  int64_t room = kMostLogits / model.ports().vocabulary;
  for (Ints& tokens : texts) {
    if (room <= 0 || std::ssize(passages) == options_.samples) break;
    tokens.resize(std::min<int64_t>({std::ssize(tokens), longest_text(), room}));
    room -= std::ssize(tokens);
    passages.push_back({std::move(tokens)});
  }
  return passages;
}

// None if the model is not causal.
std::vector<Passage> GenerationComparer::choose_passages(Decoder& decoder, bool for_loss) {
  std::vector<NamedTensors> contexts =
      text_.contexts(tested_.interface(), std::min<size_t>(options_.samples, kMostPassages));
  has_real_context_ = !contexts.empty();
  // The tested model may have fixed a size that the reference leaves open.
  if (contexts.empty()) contexts = {seeded_context(tested_.interface())};
  if (!is_causal(decoder, contexts[0])) return {};

  std::vector<Passage> passages = passages_in_data();
  const GenerationConfig config = text_.generation_config();
  if (!passages.empty()) {
    for (size_t i = 0; i < passages.size(); ++i) passages[i].context = contexts[i % contexts.size()];
    origin_ = join(text_.data.sources, ", ");
  } else if (has_real_context_ && !config.opening.empty()) {
    for (const NamedTensors& context : contexts) passages.push_back(transcript_of(decoder, context, config));
    origin_ = "what the reference says of " + join(text_.data.sources, ", ");
  } else {
    // A loss varies from token to token, so it needs more of them. Without a cache each one costs a whole call.
    const int64_t length = std::min<int64_t>(for_loss && decoder.interface().has_caches() ? 64 : 24, longest_text());
    for (uint32_t seed = 0; seed < (for_loss ? 2 : 1); ++seed)
      passages.push_back(sampled_passage(decoder, contexts[seed % contexts.size()], config, length, seed));
    origin_ = "text that the reference wrote by seeded sampling";
    if (!text_.data.sources.empty() && !has_real_context_) origin_ += " (the data has too few tokens)";
  }
  for (Passage& passage : passages)
    passage.tokens.resize(std::min<int64_t>(std::ssize(passage.tokens), longest_text()));
  return passages;
}

VerifyOptions for_single_calls(VerifyOptions options, const ModelUnderTest& model, const std::vector<Path>& models) {
  if (options.data.sources.empty()) return options;
  const std::optional<TextInterface> interface = TextInterface::of(model.imported.graph, model.inputs);
  if (!interface) return options;
  const TextData text{options.data, models};
  if (text.has_text()) {
    const bool has_logits = interface->ports().logits.has_value();  // which are large
    const size_t count = has_logits ? std::min(options.samples, 2) : options.samples;
    options.data = has_logits && interface->has_caches() ? DataOptions() : text.as_arrays(*interface, count);
  } else if (interface->ports().logits && !interface->context_inputs().empty() &&
             !whole_calls(options.data, model.inputs)) {
    const auto feeds_other_input = [&](const std::string& source) {
      return split_at_name(source, model.inputs) && !split_at_name(source, interface->context_inputs());
    };
    if (std::ranges::none_of(options.data.sources, feeds_other_input) && !text.contexts(*interface, 1).empty())
      options.data = {};
  }
  return options;
}

}  // namespace opfit
