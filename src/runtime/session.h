#pragma once

#include "graph/tensor.h"
#include "support/error.h"

namespace opfit {

// The runtime, or Python itself, is not installed.
class MissingRuntime : public Refusal {
 public:
  using Refusal::Refusal;
};

// One model that is loaded on one runtime. Whatever goes wrong there, a crash included, is a Refusal.
// The API's Session is one of these behind plain arrays.
class InferenceSession {
 public:
  virtual ~InferenceSession() = default;

  virtual std::string description() const = 0;  // the runtime's name, version, device and mode
  // Takes and returns stored values, in the order of the file's ports. State carries over from one call to the next.
  virtual Tensors run(const Tensors& inputs) = 0;
  virtual void reset() {}  // forgets the state
};

// Hides a model's last inputs and outputs, which are its state: it starts as zeros and is fed back after each call.
std::unique_ptr<InferenceSession> with_hidden_state(std::unique_ptr<InferenceSession> session, const Types& state);

}  // namespace opfit
