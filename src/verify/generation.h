#pragma once

#include "language/text_data.h"
#include "opfit/compare.h"
#include "verify/decoder_under_test.h"
#include "verify/difference.h"
#include "verify/predictions.h"

namespace opfit {

// Compares two decoders as they are used: each starts from an empty cache, and is fed its own caches back. Each side's
// ports are found from its own graph, so the two may keep their caches in different forms.
// Call record(), and then any of the others. Both models must outlive it.
class GenerationComparer {
 public:
  // Null unless both are decoders of one vocabulary, without random layers. `models` are as in TextData.
  static std::unique_ptr<GenerationComparer> between(const ModelUnderTest& reference, const ModelUnderTest& tested,
                                                     const VerifyOptions& options, const std::vector<Path>& models);
  GenerationComparer(DecoderUnderTest reference, DecoderUnderTest tested, const VerifyOptions& options, TextData text);

  bool has_same_ports() const;
  bool suits_single_calls() const;  // on made-up caches, which also try batches and padding
  bool is_coarser() const;          // the tested model's weights have fewer bits than the reference's

  // Runs the reference on the text, which it generates if the data has none. `for_loss` takes more text. Returns false
  // if the model turns out not to be causal, and refuses if nothing can run it.
  bool record(bool for_loss);

  // Allows only rounding errors. For models that are not also compared on single calls.
  Comparison compare();
  // The same, after `comparison` was made of single calls. Does the recording too.
  void add_to(Comparison& comparison);
  // Allows the loss that is usual for the precision of the tested model's weights.
  Comparison loss(const std::optional<Model>& compiled = {});
  // A loss that passes may hide a fault. So this checks each step from the reference to the tested model's run, by way
  // of `compiled`, the quantized graph that it was written from.
  Comparison trace_conversion(std::optional<Model> compiled);

 private:
  std::vector<Passage> choose_passages(Decoder& decoder, bool for_loss);
  std::vector<Passage> passages_in_data() const;
  int64_t longest_text() const;
  bool record_on(const Runtime& runtime, bool for_loss);
  bool run_tested();
  std::optional<Predictions> on_engine(const Model& imported) const;
  Comparison judged(const Predictions& expected, const Predictions& got, double limit, double at_least = 0) const;
  Comparison within_rounding();
  double limit_on_engine() const;
  bool is_reference_as_noisy(double kl) const;
  void compare_further_outputs(Comparison& comparison, const Tolerance& tolerance) const;

  DecoderUnderTest reference_;
  DecoderUnderTest tested_;
  VerifyOptions options_;
  TextData text_;
  Script script_;
  std::string origin_;  // of the script's text
  bool has_real_context_ = false;
  bool own_runtime_failed_ = false;  // on the reference
  Predictions expected_;
  std::optional<Predictions> got_;
  Comparison recorded_;
};

// The options for comparing single calls of `model`. Text becomes arrays for an encoder. For a decoder, data that does
// not feed whole calls is left to generation.
VerifyOptions for_single_calls(VerifyOptions options, const ModelUnderTest& model, const std::vector<Path>& models);

}  // namespace opfit
