#include "opfit/run.h"

#include "api/errors.h"
#include "data/npy.h"
#include "engine/engine.h"
#include "formats/formats.h"
#include "verify/raised.h"

namespace opfit {

RunResult run(const RunOptions& options) try {
  Model model = read_model(options.model);
  const size_t own_inputs = model.graph.inputs().size();
  prepare_for_engine(model, options.model);
  const NamedTensors given = options.data.sources.empty() ? NamedTensors() : read_npz(options.data.sources[0]);
  Tensors inputs;
  for (const Port& port : model.graph.inputs()) {
    Tensor tensor;
    for (const NamedTensor& entry : given) {
      if (entry.name == port.name) tensor = entry.tensor;
    }
    if (!tensor && inputs.size() < own_inputs) bad_input("no data for the input \"{}\"", port.name);
    if (!tensor) tensor = Tensor::zeros(port.value.kind(), to_ints(port.value.shape()));
    inputs.push_back(tensor.cast(port.value.kind()).with_quantization(port.value.quantization()));
  }
  const Tensors outputs = Engine(model.graph).run(inputs);
  NamedTensors named;
  for (size_t i = 0; i < outputs.size(); ++i) named.push_back({model.graph.outputs()[i].name, outputs[i]});
  if (!options.output.empty()) write_npz(options.output, named);
  return {.runtime = "the built-in engine"};
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
