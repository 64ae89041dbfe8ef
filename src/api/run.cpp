#include "opfit/run.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "api/arguments.h"
#include "api/errors.h"
#include "api/generate.h"
#include "api/open_session.h"
#include "data/extremes.h"
#include "data/npy.h"
#include "language/text_data.h"
#include "runtime/arrays.h"
#include "scaling/stated_preparation.h"
#include "support/words.h"
#include "verify/check_options.h"
#include "verify/reference_calls.h"

namespace opfit {
namespace {

constexpr int64_t kValuesShown = 12;

// Adds up the time of the calls that succeed.
class TimedSession : public InferenceSession {
 public:
  TimedSession(std::unique_ptr<InferenceSession> session, double& seconds)
      : session_(std::move(session)), seconds_(seconds) {}

  std::string description() const override { return session_->description(); }

  Tensors run(const Tensors& inputs) override {
    const auto start = std::chrono::steady_clock::now();
    Tensors outputs = session_->run(inputs);
    seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return outputs;
  }

 private:
  std::unique_ptr<InferenceSession> session_;
  double& seconds_;
};

Tensor stacked(const std::vector<Tensors>& runs, size_t index, const std::string& name) {
  const Tensor& first = runs[0].at(index);
  if (runs.size() == 1) return first;
  Ints shape = first.shape();
  shape.insert(shape.begin(), std::ssize(runs));
  Tensor stack = Tensor::uninitialized(first.dtype(), shape);
  auto out = stack.writable_bytes().begin();
  for (const Tensors& outputs : runs) {
    const Tensor& item = outputs.at(index);
    require(item.shape() == first.shape(),
            "the output \"{}\" is {} for one sample and {} for another; run them one by one", name, first.shape(),
            item.shape());
    out = std::copy(item.bytes().begin(), item.bytes().end(), out);
  }
  return stack;
}

RunOutput summarize(const std::string& name, const Tensor& tensor, const Quantization& quantization) {
  RunOutput output{.array = to_array(name, tensor)};
  const bool is_scaled = !quantization.empty() && !quantization.is_per_axis();
  const Tensor stored = tensor.with_quantization({});
  const Tensor real = is_scaled ? stored.with_quantization(quantization).real() : stored;
  if (real.count() == 0) return output;
  const Extremes extremes = extremes_of(real);
  output.lowest = extremes.lowest;
  output.highest = extremes.highest;
  output.highest_at = extremes.highest_at;
  const Tensor first = real.strided({std::min(real.count(), kValuesShown)}, {1}, 0).cast(DType::float64);
  output.first_values.assign(first.values<double>().begin(), first.values<double>().end());
  return output;
}

// `source` is PATH or NAME=PATH.
bool is_in_source(const std::string& file, const std::string& source) {
  return !file.empty() && (lies_within(file, source) || lies_within(file, source.substr(source.find('=') + 1)));
}

[[noreturn]] void refuse_to_replace_data(const std::string& file) {
  bad_input("writing {} would replace the data; give the result another name or folder", file);
}

void save(const NamedTensors& outputs, const std::string& file) {
  if (extension_of(file) == ".npz") write_npz(file, outputs);
  if (extension_of(file) == ".npy") write_npy(file, outputs[0].tensor);
}

// Text becomes tokens, and whatever goes with them.
DataOptions data_for(const ModelUnderTest& model, const DataOptions& data) {
  const TextData text{data, {model.path}};
  const auto interface = text.has_text() ? TextInterface::of(model.imported.graph, model.inputs) : std::nullopt;
  return interface ? text.as_arrays(*interface, SIZE_MAX) : data;
}

}  // namespace

RunResult run(const RunOptions& options) try {
  const ModelUnderTest model = load_for_test(options.model, parse_shapes(options.shapes));
  check_options({.on = options.runtime, .data = options.data, .host = options.host}, model.format(), model.format());
  const std::string extension = extension_of(options.output);
  if (!options.output.empty() && extension != ".npz" && extension != ".npy") {
    bad_input("cannot tell a format from {}: end the name in .npz or .npy", options.output);
  }
  if (!options.prompt.empty() || !options.data.encoder.empty()) {
    if (std::ranges::any_of(options.data.sources,
                            [&](const std::string& source) { return is_in_source(options.output, source); }))
      refuse_to_replace_data(options.output);
    RunResult result = generate_text(options, model);
    const NamedTensors outputs{{"tokens", Tensor::of_ints(result.generated->tokens)}};
    result.outputs = {summarize(outputs[0].name, outputs[0].tensor, {})};
    save(outputs, options.output);
    return result;
  }
  if (extension == ".npy" && model.outputs.size() != 1) {
    bad_input("a .npy file holds one array, but the model has {}; use .npz", counted(model.outputs.size(), "output"));
  }
  const StatedPreparation stated = stated_preparation(model, options.data);
  std::optional<Samples> samples;
  if (!options.data.sources.empty()) {
    const DataOptions data = data_for(model, options.data);
    samples.emplace(model.inputs, data.sources, stated.prepare, tensors_in_memory(data));
  }
  if (samples && samples->come_from(options.output)) refuse_to_replace_data(options.output);

  RunResult result;
  TimedSession session(open_session({options.model, options.runtime, options.shapes, options.host, options.threads}),
                       result.seconds);
  result.runtime = session.description();
  std::vector<Tensors> runs;
  if (samples) {
    for (size_t i = 0; i < samples->size(); ++i) runs.push_back(session.run(samples->at(i)));
    result.notes = samples->notes();
    result.notes.insert(result.notes.end(), stated.notes.begin(), stated.notes.end());
  } else {
    const ReferenceCall call = seeded_call(model, session, IoMap::identity(model.inputs.size(), model.outputs.size()));
    runs.push_back(call.expected);
    result.notes = {call.name};
  }
  result.samples = std::ssize(runs);

  NamedTensors outputs;
  for (const OutputSpec& output : model.outputs) {
    outputs.push_back({output.name, stacked(runs, outputs.size(), output.name)});
    result.outputs.push_back(summarize(output.name, outputs.back().tensor, output.type.quantization));
  }
  save(outputs, options.output);
  return result;
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
