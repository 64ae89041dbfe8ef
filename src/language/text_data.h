#pragma once

#include "language/generate.h"
#include "opfit/common.h"
#include "quantize/calibration_data.h"

// What --data and --calibrate give a language model: files of text, and an encoder's outputs.
namespace opfit {

// `data.sources` are the sources. `models` are the files beside which the tokenizer and the configs are looked for.
struct TextData {
  DataOptions data;
  std::vector<Path> models;

  bool has_text() const;
  DataOptions without_text() const;
  GenerationConfig generation_config() const;

  // The text as tokens, with a sentence on it. A decoder gets windows of up to 256 tokens; an encoder gets each line.
  struct Windows {
    std::vector<Ints> tokens;
    std::string note;
  };
  Windows windows(const TextInterface& model) const;

  // For each of up to `most` samples, what the data has for the model's context inputs. Empty if it has nothing.
  std::vector<NamedTensors> contexts(const TextInterface& model, size_t most) const;

  // The options with arrays in place of the text: up to `most` calls, each from an empty cache.
  DataOptions as_arrays(const TextInterface& model, size_t most) const;
};

// As Calibration::text_samples.
std::optional<SampleSet> text_samples(const TextData& text, const Graph& graph, bool fills_caches);

}  // namespace opfit
