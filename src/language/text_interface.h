#pragma once

#include "data/input.h"
#include "data/npy.h"
#include "passes/text_ports.h"

namespace opfit {

// Makes the inputs of one call of a language model, and reads its outputs.
class TextInterface {
 public:
  // `own_inputs` are those of the file; the imported graph's further ones are state that the runtime holds.
  // Nothing if the model takes no tokens, or if it is not clear how to feed it.
  static std::optional<TextInterface> of(const Graph& imported, const InputSpecs& own_inputs);
  static std::optional<TextInterface> of(const Graph& imported);  // all its inputs are fed
  // With roles that are already known, as those of the model that this one was converted from.
  static std::optional<TextInterface> of(const Graph& imported, const InputSpecs& own_inputs, TextPorts ports);

  // One call. Where the model takes a fixed number of tokens, they are padded.
  struct Call {
    std::span<const int64_t> tokens;
    int64_t past = 0;      // how many tokens the caches hold
    Tensors caches;        // one for each that is fed; empty at the start
    NamedTensors context;  // paired with the inputs by name, or else in order
  };

  Tensors inputs_for(const Call& call) const;
  Tensors caches_after(const Call& call, const Tensors& outputs) const;
  // [rows, vocabulary] in float32: a row for each of the call's tokens, or one for the last.
  Tensor logits_of(const Call& call, const Tensors& outputs) const;
  Tensors further_outputs_of(const Tensors& outputs) const;  // dequantized

  const TextPorts& ports() const { return ports_; }
  const InputSpecs& inputs() const { return inputs_; }
  InputSpecs context_inputs() const;
  std::vector<size_t> further_outputs() const;  // those that are neither the logits nor a cache
  int64_t batch() const;                        // every row gets the same tokens
  std::optional<int64_t> width() const;         // the number of tokens in a call, if that is fixed
  int64_t capacity() const;                     // of its caches and its table of positions, in tokens
  int64_t longest_text() const;                 // which leaves room for the last call's padding
  bool has_caches() const { return !ports_.caches.empty(); }
  bool holds_state() const;  // in the runtime
  bool predicts_only_last() const { return predicts_only_last_; }
  bool has_caches_like(const TextInterface& other) const;

 private:
  TextInterface() = default;
  bool can_be_fed() const;
  std::optional<int64_t> cache_length() const;  // if it is fixed
  Tensor filled(size_t input, const Call& call) const;
  Tensor mask(size_t input, const Call& call) const;
  Tensor empty_cache(const Cache& cache) const;
  Tensor with_scale(const Tensors& outputs, size_t index) const;

  TextPorts ports_;
  InputSpecs inputs_;
  std::vector<Encoding> outputs_;
  bool predicts_only_last_ = false;
};

}  // namespace opfit
