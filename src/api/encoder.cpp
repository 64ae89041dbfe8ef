#include "api/encoder.h"

#include <algorithm>
#include <numeric>

#include "api/open_session.h"
#include "data/prose.h"
#include "language/text_interface.h"
#include "runtime/arrays.h"
#include "runtime/registry.h"
#include "scaling/stated_preparation.h"
#include "support/words.h"
#include "verify/check_options.h"

namespace opfit {
namespace {

// For each of the decoder's inputs, the encoder's output of the same name, or else that in the same place.
std::vector<size_t> paired_outputs(const ModelUnderTest& encoder, const InputSpecs& inputs) {
  std::vector<size_t> places;
  for (const InputSpec& input : inputs)
    places.push_back(std::ranges::find(encoder.outputs, input.name, &OutputSpec::name) - encoder.outputs.begin());
  if (std::ranges::count(places, encoder.outputs.size()) == 0) return places;
  if (inputs.size() != encoder.outputs.size()) {
    bad_input("--encoder: {} has {}, but the decoder needs {}", encoder.path.string(),
              counted(std::ssize(encoder.outputs), "output"), names_text(inputs));
  }
  std::iota(places.begin(), places.end(), 0);
  return places;
}

std::unique_ptr<InferenceSession> open_encoder(const ModelUnderTest& encoder, const EncoderRun& how) {
  const auto open = [&](const std::string& runtime) {
    check_options({.on = runtime}, encoder.format(), encoder.format());
    return open_session({encoder.path.string(), runtime, {}, how.host, how.threads});
  };
  if (!how.runtime.empty()) return open(how.runtime);
  try {
    return open(Runtime::default_for(encoder.format(), false).name);
  } catch (const MissingRuntime&) {
    return open(Runtime().name);
  }
}

}  // namespace

Strings encode_sources(DataOptions& data, const Strings& sources, const ModelUnderTest& decoder,
                       const EncoderRun& how) {
  const std::optional<TextInterface> interface = TextInterface::of(decoder.imported.graph, decoder.inputs);
  const InputSpecs inputs = interface ? interface->context_inputs() : InputSpecs();
  if (inputs.empty())
    bad_input("--encoder: {} is not a decoder that takes an encoder's outputs", decoder.path.string());
  const ModelUnderTest encoder = load_for_test(data.encoder);
  const std::vector<size_t> places = paired_outputs(encoder, inputs);
  const std::unique_ptr<InferenceSession> session = open_encoder(encoder, how);

  Strings notes;
  const DataOptions given = data;
  for (const std::string& source : sources) {
    if (!given.arrays.contains(source) && is_prose(source)) continue;  // for the decoder
    const StatedPreparation stated = stated_preparation(encoder, {{source}, given.prepare, given.arrays});
    const Samples samples(encoder.inputs, {source}, stated.prepare, tensors_in_memory(given));
    if (how.takes_one_whole && samples.size() > 1) bad_input("{} holds {} samples; give one", source, samples.size());
    if (how.takes_one_whole && samples.is_cut(0))
      bad_input("{} is longer than {} takes, so its end would be lost; split it first", source, data.encoder);
    SampleList encoded(std::min(samples.size(), how.most_samples));
    for (size_t i = 0; i < encoded.size(); ++i) {
      const Tensors outputs = session->run(samples.at(i * samples.size() / encoded.size()));
      for (size_t k = 0; k < inputs.size(); ++k) {
        const Tensor& output = outputs.at(places[k]);
        const Quantization scale = is_float(output.dtype()) ? Quantization() : encoder.outputs[places[k]].quantization;
        encoded[i].push_back(to_array(inputs[k].name, output.with_quantization(scale).real()));
      }
    }
    data.arrays[source] = std::make_shared<DataInMemory>(std::move(encoded));
    notes.insert(notes.end(), samples.notes().begin(), samples.notes().end());
    notes.insert(notes.end(), stated.notes.begin(), stated.notes.end());
  }
  return notes;
}

}  // namespace opfit
