#include "opfit/session.h"

#include <algorithm>
#include <utility>

#include "api/arguments.h"
#include "api/describe.h"
#include "api/errors.h"
#include "api/open_session.h"
#include "data/samples.h"
#include "formats/formats.h"
#include "passes/edit/labels.h"
#include "runtime/arrays.h"
#include "runtime/builtin.h"
#include "runtime/runtime_process.h"
#include "support/platform/paths.h"
#include "support/words.h"
#include "verify/check_options.h"

namespace opfit {
namespace {

constexpr int kMostThreads = 1024;

bool runs_by_port_names(const Model& as_read, const Runtime& runtime) {
  return !format_of(as_read.origin).exporter && runtime.definition().is_in_python();
}

class SessionWithProcess : public InferenceSession {
 public:
  SessionWithProcess(const SessionOptions& options, const Model& as_read, const Runtime& runtime)
      : process_(make_runtime_process(options.host)),
        session_(runs_by_port_names(as_read, runtime) ? process_.load_part(options.model, as_read, {}, runtime)
                                                      : process_.load(options.model, runtime)) {}

  std::string description() const override { return session_->description(); }
  Tensors run(const Tensors& inputs) override { return session_->run(inputs); }
  void reset() override { session_->reset(); }

 private:
  RuntimeProcess process_;
  std::unique_ptr<InferenceSession> session_;
};

Model read_with_shapes(const SessionOptions& options) {
  Model model = read_model(options.model);
  set_input_shapes(model.graph, parse_shapes(options.shapes));
  return model;
}

LoadedModel load(SessionOptions options) {
  options.model = absolute_path(options.model).string();  // it is loaded again after a crash
  const Runtime runtime = checked_runtime(options);
  if (options.load_in_process && runtime.definition().is_in_python()) {
    if (!options.host.via.empty() || options.host.timeout) {
      bad_input("--via and --timeout need the runtime in a child process");
    }
    if (runtime.definition().compiler) bad_input("{} runs only in a child process", runtime.name);
    return options.load_in_process(runtime.name, options.model, runtime.reference);
  }
  const std::shared_ptr<InferenceSession> session = open_session(options);
  const auto run = [session](std::vector<Array> inputs) {
    Tensors tensors;
    for (Array& input : inputs) tensors.push_back(to_tensor(std::move(input)));
    std::vector<Array> outputs;
    for (const Tensor& output : session->run(tensors)) outputs.push_back(to_array({}, output));
    return outputs;
  };
  return {session->description(), run, [session] { session->reset(); }};
}

std::vector<Array> in_order(std::vector<Array> arrays, const InputSpecs& inputs) {
  if (std::ranges::all_of(arrays, &std::string::empty, &Array::name)) {
    if (arrays.size() == inputs.size()) return arrays;
    bad_input("got {}, but the inputs are {}", counted(arrays.size(), "array"), names_text(inputs));
  }
  for (const Array& array : arrays) {
    if (std::ranges::count(inputs, array.name, &InputSpec::name) == 0) {
      bad_input("there is no input \"{}\"; the inputs are {}", array.name, names_text(inputs));
    }
    if (std::ranges::count(arrays, array.name, &Array::name) > 1) {
      bad_input("the input \"{}\" is given data twice", array.name);
    }
  }
  std::vector<Array> ordered;
  for (const InputSpec& input : inputs) {
    const auto found = std::ranges::find(arrays, input.name, &Array::name);
    if (found == arrays.end()) bad_input("there is no data for \"{}\"", input.name);
    ordered.push_back(std::exchange(*found, {}));
  }
  return ordered;
}

// Gives the array the input's type and shape. Its elements are copied only if they change.
void conform(Array& array, const InputSpec& input) {
  const Tensor tensor = as_input(view_of(array, nullptr), input, "the array");
  if (tensor.bytes().data() == array.bytes.data()) {
    array.shape = tensor.shape();
  } else {
    array = to_array(input.name, tensor);
  }
}

}  // namespace

Runtime checked_runtime(const SessionOptions& options) {
  Runtime runtime = Runtime::parse(options.runtime, false);
  time_limit(options.host);
  if (options.threads < 0 || options.threads > kMostThreads) {
    bad_input("--threads takes 1 to {}, or 0 for all cores", kMostThreads);
  }
  if (options.threads > 0 && !runtime.is_builtin()) bad_input("--threads is for the built-in engine only");
  return runtime;
}

std::unique_ptr<InferenceSession> open_session(const SessionOptions& options) {
  const Runtime runtime = checked_runtime(options);
  if (!runtime.is_builtin()) return std::make_unique<SessionWithProcess>(options, read_with_shapes(options), runtime);
  return load_on_engine(read_with_shapes(options), options.model, !runtime.reference, options.threads);
}

struct Session::InputTypes {
  InputSpecs specs;
};

Session::Session(const SessionOptions& options) try : input_types_(std::make_unique<InputTypes>()) {
  Model model = read_with_shapes(options);
  check_options({.on = options.runtime, .host = options.host}, model.origin, model.origin);
  if (options.load_in_process && runs_by_port_names(model, checked_runtime(options)))
    bad_input("{} runs {} files only in a child process", options.runtime, model.origin);
  complete_interface(model);
  for (const Port& port : model.graph.inputs()) {
    input_types_->specs.push_back({port.name, port.value.type()});
    inputs_.push_back(describe(port));
  }
  for (const Port& port : model.graph.outputs()) outputs_.push_back(describe(port));
  model_ = load(options);
} catch (...) {
  rethrow_as_error();
}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

std::vector<Array> Session::run(std::vector<Array> inputs) try {
  inputs = in_order(std::move(inputs), input_types_->specs);
  for (size_t i = 0; i < inputs.size(); ++i) conform(inputs[i], input_types_->specs[i]);
  std::vector<Array> outputs = model_.run(std::move(inputs));
  require(outputs.size() == outputs_.size(), "{} gives {}, but the file has {}", model_.runtime,
          counted(outputs.size(), "output"), outputs_.size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].name = outputs_[i].name;
  return outputs;
} catch (...) {
  rethrow_as_error();
}

void Session::reset() try { model_.reset(); } catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
