#include "runtime/session.h"

#include "runtime/state.h"

namespace opfit {
namespace {

class StatefulSession : public InferenceSession {
 public:
  StatefulSession(std::unique_ptr<InferenceSession> session, Types state)
      : session_(std::move(session)), types_(std::move(state)) {}

  std::string description() const override { return session_->description(); }

  Tensors run(const Tensors& inputs) override {
    while (state_.size() < types_.size()) state_.push_back(initial_state(types_[state_.size()], inputs));
    Tensors all = inputs;
    all.insert(all.end(), state_.begin(), state_.end());
    Tensors outputs = session_->run(all);
    require(outputs.size() >= state_.size(), "the model does not give its state back");
    state_.assign(outputs.end() - std::ssize(state_), outputs.end());
    outputs.resize(outputs.size() - state_.size());
    return outputs;
  }

  void reset() override {
    state_.clear();
    session_->reset();
  }

 private:
  std::unique_ptr<InferenceSession> session_;
  Types types_;
  Tensors state_;  // empty before the first call
};

}  // namespace

Types initial_state_types(const Graph& imported, size_t first) {
  Types types = types_of(imported.input_values());
  types.erase(types.begin(), types.begin() + static_cast<ptrdiff_t>(std::min(first, types.size())));
  for (size_t i = 0; i < types.size() && types.size() <= imported.outputs().size(); ++i) {
    const Shape& next = imported.outputs()[imported.outputs().size() - types.size() + i].value.shape();
    Shape& shape = types[i].shape;
    for (size_t axis = 0; axis < std::min(shape.size(), next.size()); ++axis) {
      const bool is_batch = axis == 0 && (next[0].is_symbol() || next[0].form() == Dim::Form::broadcast);
      if (!shape[axis].is_known() && !is_batch) shape[axis] = 0;
    }
  }
  return types;
}

Tensor initial_state(const Type& type, const Tensors& inputs) {
  const int64_t batch = inputs.empty() || inputs[0].rank() == 0 ? 1 : inputs[0].shape()[0];
  Ints shape;
  for (const Dim size : type.shape) shape.push_back(size.is_known() ? size.value() : batch);
  return Tensor::zeros(type.dtype, shape);
}

std::unique_ptr<InferenceSession> with_hidden_state(std::unique_ptr<InferenceSession> session, const Types& state) {
  if (state.empty()) return session;
  return std::make_unique<StatefulSession>(std::move(session), state);
}

}  // namespace opfit
