#pragma once

#include "language/decoder.h"
#include "runtime/runtime_process.h"
#include "verify/model_under_test.h"
#include "verify/progress.h"

namespace opfit {

// A model file that predicts tokens. The model must outlive it.
class DecoderUnderTest {
 public:
  static std::optional<DecoderUnderTest> of(const ModelUnderTest& model);
  // For a model that should do the same. Where its ports are the same, so are their roles, even if the rewrites for a
  // target have hidden those in its graph.
  std::optional<DecoderUnderTest> counterpart(const ModelUnderTest& other) const;

  // With its prefill entry point, if it has one that the runtime can call. `threads` is for the built-in engine.
  Decoder load(RuntimeProcess& process, const Runtime& runtime, int threads = 0, const Progress& progress = {},
               size_t expected_calls = 0) const;

  const ModelUnderTest& model() const { return *model_; }
  const TextInterface& interface() const { return interface_; }
  int weight_bits() const;  // the fewest that a fair share of its weights have
  bool rounds_activations() const;
  bool uses_half() const;  // for its arithmetic, or for most of its weights

 private:
  DecoderUnderTest(const ModelUnderTest& model, TextInterface interface)
      : model_(&model), interface_(std::move(interface)) {}
  std::optional<ModelUnderTest> prefill_model(const Runtime& runtime) const;

  const ModelUnderTest* model_;
  TextInterface interface_;
};

int weight_bits_of(const Model& imported);  // as DecoderUnderTest::weight_bits()

}  // namespace opfit
