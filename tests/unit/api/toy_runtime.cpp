#include <fstream>

#include "toy.h"

namespace opfit::toy {
namespace {

// Interprets the file by itself, as a vendor's runtime would, with no help from the importer.
class Interpreter : public InferenceSession {
 public:
  explicit Interpreter(const Path& model) {
    std::ifstream words(model);
    words.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    for (Step step; words >> step.op >> step.by;) {
      require(step.op == "scale" || step.op == "shift", "the toy runtime has no op \"{}\"", step.op);
      steps_.push_back(step);
    }
  }

  std::string description() const override { return "the toy runtime"; }

  Tensors run(const Tensors& inputs) override {
    Tensor result = Tensor::copy_of(DType::float32, inputs.at(0).shape(), inputs.at(0).bytes());
    for (float& value : result.writable<float>()) {
      for (const Step& step : steps_) value = step.op == "scale" ? value * step.by : value + step.by;
    }
    return {result};
  }

 private:
  struct Step {
    std::string op;
    float by = 0;
  };
  std::vector<Step> steps_;
};

std::unique_ptr<InferenceSession> load(const LoadRequest& request) {
  return std::make_unique<Interpreter>(request.model);
}

}  // namespace

RuntimeDefinition runtime() { return {.name = "toy", .formats = {"toy"}, .default_for = {"toy"}, .load = load}; }

}  // namespace opfit::toy
