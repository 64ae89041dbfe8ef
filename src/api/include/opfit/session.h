#pragma once

#include <functional>
#include <memory>

#include "opfit/common.h"

namespace opfit {

// A model that is loaded on a runtime. Its arrays hold stored values, in the order of the model's ports.
struct LoadedModel {
  std::string runtime;  // with its version and device
  std::function<std::vector<Array>(std::vector<Array> inputs)> run;
  std::function<void()> reset;
};

struct SessionOptions {
  std::string model;
  std::string runtime = "builtin";  // "NAME:reference" turns its optimisations off
  std::vector<std::string> shapes;  // "NAME=1,3,224,224"
  HostOptions host;
  int threads = 0;  // of the built-in engine; 0: all cores
  // For a program that has Python built in: loads the model on a vendor's runtime there, instead of in a child process.
  std::function<LoadedModel(const std::string& runtime, const std::string& model, bool reference)> load_in_process;
};

// One model, loaded once on one runtime, to be run any number of times. Use it from one thread at a time.
class Session {
 public:
  explicit Session(const SessionOptions& options);

  const std::vector<PortInfo>& inputs() const { return inputs_; }
  const std::vector<PortInfo>& outputs() const { return outputs_; }
  const std::string& runtime() const { return model_.runtime; }  // with its version and device

  // Takes one array for each input: all with their names, or all without and in order. They are cast to the inputs'
  // types, and floats are quantized where an input is. Returns the outputs' stored values, named and in order.
  // A model's state carries over to the next call, unless this one crashes the runtime, times out or is cancelled.
  std::vector<Array> run(std::vector<Array> inputs);
  void reset();  // forgets that state

  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

 private:
  struct InputTypes;
  std::unique_ptr<InputTypes> input_types_;
  std::vector<PortInfo> inputs_;
  std::vector<PortInfo> outputs_;
  LoadedModel model_;
};

}  // namespace opfit
