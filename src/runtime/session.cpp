#include "runtime/session.h"

namespace opfit {
namespace {

class StatefulSession : public InferenceSession {
 public:
  StatefulSession(std::unique_ptr<InferenceSession> session, const Types& state) : session_(std::move(session)) {
    for (const Type& type : state) initial_.push_back(Tensor::zeros(type.dtype, to_ints(type.shape)));
    state_ = initial_;
  }

  std::string description() const override { return session_->description(); }

  Tensors run(const Tensors& inputs) override {
    Tensors all = inputs;
    all.insert(all.end(), state_.begin(), state_.end());
    Tensors outputs = session_->run(all);
    require(outputs.size() >= state_.size(), "the model does not give its state back");
    state_.assign(outputs.end() - std::ssize(state_), outputs.end());
    outputs.resize(outputs.size() - state_.size());
    return outputs;
  }

  void reset() override {
    state_ = initial_;
    session_->reset();
  }

 private:
  std::unique_ptr<InferenceSession> session_;
  Tensors initial_;
  Tensors state_;
};

}  // namespace

std::unique_ptr<InferenceSession> with_hidden_state(std::unique_ptr<InferenceSession> session, const Types& state) {
  if (state.empty()) return session;
  return std::make_unique<StatefulSession>(std::move(session), state);
}

}  // namespace opfit
