#pragma once

#include "language/text_interface.h"
#include "runtime/session.h"

namespace opfit {

// A loaded decoder, and the text that it has read so far. It hides how the model keeps that text: in caches that grow
// or have a fixed length, in the runtime's state, or not at all.
class Decoder {
 public:
  struct EntryPoint {
    TextInterface interface;
    std::shared_ptr<InferenceSession> session;
  };

  // `prefill` shares the caches of `decode`, and takes many tokens at once.
  explicit Decoder(EntryPoint decode, std::optional<EntryPoint> prefill = {});

  void start(NamedTensors context = {});  // forgets the text
  // Appends the tokens. Returns float32 logits: a row for each token, or for the last if the model gives only that.
  Tensor read(std::span<const int64_t> tokens);
  int64_t room() const;  // how many more tokens it can read

  Tensors inputs_for(std::span<const int64_t> tokens) const;  // what the next call would take; for a model with caches
  const Tensors& further_outputs() const { return further_outputs_; }  // of the last call
  const TextInterface& interface() const { return decode_.interface; }
  std::string runtime() const { return decode_.session->description(); }

 private:
  Tensor call(const EntryPoint& entry, const TextInterface::Call& call);
  Tensor read_without_caches(std::span<const int64_t> tokens);

  EntryPoint decode_;
  std::optional<EntryPoint> prefill_;
  NamedTensors context_;
  Ints text_;
  Tensors caches_;
  Tensors further_outputs_;
};

// Whether each prediction depends on the tokens before it and on no later one. A masked language model has the same
// ports as a decoder without caches, and only this tells them apart.
bool is_causal(Decoder& decoder, const NamedTensors& context);

// The last `count` rows of a matrix.
Tensor last_rows(const Tensor& matrix, int64_t count);

}  // namespace opfit
