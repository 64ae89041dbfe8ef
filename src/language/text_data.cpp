#include "language/text_data.h"

#include <algorithm>

#include "data/prose.h"
#include "language/tokenizer.h"
#include "runtime/arrays.h"
#include "runtime/builtin.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr int64_t kWindow = 256;

bool is_text(const DataOptions& data, const std::string& source) {
  return !data.arrays.contains(source) && is_prose(source);
}

// At most `count` of them, spread evenly.
template <class T>
std::vector<T> spread(std::vector<T> all, size_t count) {
  if (all.size() <= count) return all;
  std::vector<T> some;
  for (size_t i = 0; i < count; ++i) some.push_back(std::move(all[i * all.size() / count]));
  return some;
}

// Cuts a text before blanks, so that a large corpus need not be tokenized as a whole.
void add_pieces(std::string_view text, Strings& pieces) {
  constexpr size_t kBytes = 1 << 15;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(" \n", kBytes), text.size());
    pieces.emplace_back(text.substr(0, end));
    text.remove_prefix(end);
  }
}

void add_lines(std::string_view text, Strings& lines) {
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    if (const std::string_view line = trimmed(text.substr(start, end - start)); !line.empty()) lines.emplace_back(line);
    start = end + 1;
  }
}

// Without running the model: a masked language model's tokenizer ends each text with a separator.
bool reads_running_text(const TextInterface& model, const Tokenizer& tokenizer) {
  return model.has_caches() || (model.ports().logits && tokenizer.after_text().empty());
}

Tensors call_from_start(const TextInterface& model, const Passage& passage) {
  const size_t count = std::min<size_t>(passage.tokens.size(), model.width().value_or(kWindow));
  return model.inputs_for({.tokens = std::span(passage.tokens).first(count), .context = passage.context});
}

// Reads a part of the passage first, which is longer or shorter with `index`. Then come the rest, or one token.
Tensors call_with_caches(Decoder decoder, const Passage& passage, size_t index) {
  constexpr size_t kLongestInSteps = 48;  // where the model reads only a few tokens in a call
  const std::optional<int64_t> width = decoder.interface().width();
  const std::span<const int64_t> tokens = passage.tokens;
  const size_t longest =
      std::min({tokens.size() - 1, width ? kLongestInSteps : SIZE_MAX, static_cast<size_t>(decoder.room() - 1)});
  const size_t past = longest - longest * (index * 3 % 8) / 8;
  decoder.start(passage.context);
  if (past > 0) decoder.read(tokens.first(past));
  const size_t count = index % 4 == 3 ? 1 : std::min<size_t>(tokens.size() - past, width.value_or(kWindow));
  return decoder.inputs_for(tokens.subspan(past, count));
}

}  // namespace

bool TextData::has_text() const {
  return std::ranges::any_of(data.sources, [&](const std::string& source) { return is_text(data, source); });
}

DataOptions TextData::without_text() const {
  DataOptions rest = data;
  std::erase_if(rest.sources, [&](const std::string& source) { return is_text(data, source); });
  return rest;
}

GenerationConfig TextData::generation_config() const {
  return read_generation_config(side_places(data.tokenizer, models));
}

TextData::Windows TextData::windows(const TextInterface& model) const {
  constexpr size_t kMostPieces = 256;
  constexpr size_t kMostLines = 4096;
  constexpr int64_t kPositionOffset = 2;  // RoBERTa's positions start at 2
  Tokenizer tokenizer(data.tokenizer, models);
  const bool is_running = reads_running_text(model, tokenizer);
  Strings names;
  Strings pieces;
  for (const std::string& source : data.sources) {
    if (!is_text(data, source)) continue;
    names.push_back(source);
    for (const std::string& text : read_prose(source)) (is_running ? add_pieces : add_lines)(text, pieces);
  }

  const Ints& before = tokenizer.before_text();
  const Ints after = is_running ? Ints() : tokenizer.after_text();
  const int64_t spare = is_running || model.width() ? 0 : kPositionOffset;
  const int64_t room = std::min(kWindow, model.capacity() - spare) - std::ssize(before) - std::ssize(after);
  if (room < 1) bad_input("the model takes only {}, which is too few for text", counted(model.capacity(), "token"));
  Windows result;
  int64_t total = 0;
  for (const Ints& tokens : tokenizer.encode(spread(std::move(pieces), is_running ? kMostPieces : kMostLines))) {
    const int64_t used = is_running ? std::ssize(tokens) : std::min<int64_t>(std::ssize(tokens), room);
    const int64_t count = (used + room - 1) / room;
    for (int64_t i = 0; i < count; ++i) {  // of equal lengths, so that none is a scrap
      Ints& window = result.tokens.emplace_back(before);
      window.insert(window.end(), tokens.begin() + i * used / count, tokens.begin() + (i + 1) * used / count);
      window.insert(window.end(), after.begin(), after.end());
      total += std::ssize(window);
      if (const int64_t highest = std::ranges::max(window); highest >= model.ports().vocabulary) {
        bad_input("{} gives token {}, but the model has only {}; is it another model's tokenizer?",
                  tokenizer.path().string(), highest, model.ports().vocabulary);
      }
    }
  }
  if (result.tokens.empty()) bad_input("{} gives no tokens", join(names, ", "));
  result.note =
      fmt::format("{}: {} in {}, by {}", join(names, ", "), counted(total, "token"),
                  counted(std::ssize(result.tokens), is_running ? "window" : "line"), tokenizer.path().string());
  return result;
}

std::vector<NamedTensors> TextData::contexts(const TextInterface& model, size_t most) const {
  const InputSpecs inputs = model.context_inputs();
  DataOptions rest = without_text();
  std::erase_if(rest.sources, [&](const std::string& source) {
    return split_at_name(source, model.inputs()) && !split_at_name(source, inputs);
  });
  if (inputs.empty() || rest.sources.empty()) return {};
  const Samples samples(inputs, rest.sources, {}, tensors_in_memory(rest));
  std::vector<NamedTensors> found(std::min(samples.size(), most));
  for (size_t i = 0; i < found.size(); ++i) {
    for (const Tensor& tensor : samples.at(i)) found[i].push_back({inputs[found[i].size()].name, tensor});
  }
  return found;
}

DataOptions TextData::as_arrays(const TextInterface& model, size_t most) const {
  const std::vector<NamedTensors> given = contexts(model, 1);
  SampleList samples;
  for (Ints& tokens : spread(windows(model).tokens, most)) {
    std::vector<Array>& sample = samples.emplace_back();
    for (const Tensor& tensor : call_from_start(model, {std::move(tokens), given.empty() ? NamedTensors() : given[0]}))
      sample.push_back(to_array(model.inputs()[sample.size()].name, tensor));
  }
  DataOptions arrays{.sources = {join(data.sources, ", ")}};
  arrays.arrays[arrays.sources[0]] = std::make_shared<DataInMemory>(std::move(samples));
  return arrays;
}

std::optional<SampleSet> text_samples(const TextData& text, const Graph& graph, bool fills_caches) {
  const std::optional<TextInterface> model = TextInterface::of(graph);
  if (!model) return std::nullopt;
  const std::vector<NamedTensors> contexts = text.contexts(*model, SIZE_MAX);
  if (const InputSpecs unfed = model->context_inputs(); contexts.empty() && !unfed.empty())
    bad_input("text gives no data for {}; name the model that does with --encoder", names_text(unfed));

  // A call that takes only a few tokens shows little of the text, unless its caches hold what came before.
  const bool is_stepwise = model->has_caches() && model->width() && model->ports().logits;
  const bool rolls_out = is_stepwise || (fills_caches && model->has_caches() && model->ports().logits);
  std::optional<Decoder> decoder;
  if (rolls_out || !text.has_text())
    decoder.emplace(Decoder::EntryPoint{*model, engine_session({graph.clone()}, graph.inputs().size())});

  SampleSet set;
  const auto passages = std::make_shared<std::vector<Passage>>();
  if (text.has_text()) {
    TextData::Windows windows = text.windows(*model);
    for (Ints& tokens : windows.tokens)
      passages->push_back(
          {std::move(tokens), contexts.empty() ? NamedTensors() : contexts[passages->size() % contexts.size()]});
    set.notes = {windows.note};
  } else {
    const GenerationConfig config = text.generation_config();
    if (config.opening.empty())
      bad_input("no generation_config.json beside {} gives the decoder's first token", text.models.at(0).string());
    for (const NamedTensors& context : contexts) passages->push_back(transcript_of(*decoder, context, config));
    set.notes = {fmt::format("{}: what the decoder says of {}", join(text.data.sources, ", "),
                             counted(std::ssize(contexts), "sample"))};
  }

  // Samples are taken evenly, so the two kinds lie in two halves and do not alternate.
  const size_t count = passages->size();
  set.size = rolls_out ? 2 * count : count;
  set.at = [model = *model, decoder, passages, count, is_stepwise](size_t index) {
    const Passage& passage = passages->at(index % count);
    const bool is_from_start = is_stepwise ? index == 0 : index < count;
    return is_from_start ? call_from_start(model, passage) : call_with_caches(*decoder, passage, index);
  };
  if (rolls_out) set.notes.emplace_back("caches are filled by running the float model");
  return set;
}

}  // namespace opfit
