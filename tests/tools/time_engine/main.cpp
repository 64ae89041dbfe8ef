// time_engine MODEL INPUTS.npz OUTPUTS.npz RUNS
// Runs a model on one thread of the built-in engine, and prints the least CPU time of a run in milliseconds.
#include <algorithm>
#include <ctime>

#include "data/npy.h"
#include "engine/engine.h"
#include "formats/formats.h"
#include "passes/passes.h"

namespace opfit {
namespace {

double least_time(int runs, const std::function<void()>& run) {
  std::clock_t least = std::numeric_limits<std::clock_t>::max();
  for (int i = 0; i < runs; ++i) {
    const std::clock_t start = std::clock();
    run();
    least = std::min(least, std::clock() - start);
  }
  return 1000.0 * static_cast<double>(least) / CLOCKS_PER_SEC;
}

void time_engine(const Path& model_path, const Path& inputs_path, const Path& outputs_path, int runs) {
  Model model = read_model(model_path);
  importer_of(model.origin).import_ops(model, {});
  simplify(model.graph);
  set_layout(model.graph, true);

  Tensors inputs;
  for (const NamedTensor& input : read_npz(inputs_path)) inputs.push_back(input.tensor);
  const Engine engine(model.graph, {.threads = 1});
  NamedTensors outputs;
  for (const Tensor& tensor : engine.run(inputs))
    outputs.push_back({model.graph.outputs()[outputs.size()].name, tensor});
  write_npz(outputs_path, outputs);

  fmt::print("{}\n", least_time(runs, [&] { engine.run(inputs); }));
}

}  // namespace
}  // namespace opfit

int main(int count, char** arguments) {
  try {
    opfit::require(count == 5, "usage: time_engine MODEL INPUTS.npz OUTPUTS.npz RUNS");
    opfit::time_engine(arguments[1], arguments[2], arguments[3], std::stoi(arguments[4]));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
