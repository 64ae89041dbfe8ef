// random_graphs FOLDER FIRST_SEED COUNT OPS OPSET EXTENSION...
// OPS is "many", "one", or the name of the one op to make. OPSET is a number, or "any" for one that the seed picks.
// FOLDER/SEED gets graph.txt, inputs_N.npz, expected_N.npz, steps.npy (how far each output may be off), and for each
// extension either model.EXTENSION or refused.EXTENSION.txt.
#include <cmath>
#include <cstdio>
#include <fstream>

#include "data/npy.h"
#include "draft.h"
#include "engine/engine.h"
#include "formats/formats.h"
#include "formats/onnx/opset.h"
#include "legalize/legalize.h"
#include "passes/passes.h"
#include "quantized.h"

namespace opfit::testing {
namespace {

constexpr int kNewestOpsetThatRuns = 27;  // ONNX Runtime 1.32 has no QuantizeLinear above it

struct Case {
  Graph graph;
  std::vector<Tensors> inputs, expected;
  Floats steps;
};

std::vector<Maker> makers_for(const std::string& ops) {
  std::vector<Maker> makers;
  for (const auto family : {arithmetic_makers, movement_makers, layer_makers}) {
    for (const Maker& maker : family()) {
      if (ops == "many" || ops == "one" || ops == maker.name) makers.insert(makers.end(), maker.weight, maker);
    }
  }
  if (makers.empty()) bad_input("no op is called {}", ops);
  return makers;
}

// A tie may round either way, and each later op may enlarge that. 16-bit kernels approximate curves by tables.
float steps_allowed(Value output, const Graph& graph) {
  float steps = 0;
  for (const Node* node : graph.nodes()) {
    const auto* quantize = node->as<Quantize>();
    if (output.is_quantized() && node->op.traits().category != OpCategory::movement)
      steps += output.dtype() == DType::int16 ? 64 : 1.5F;
    if (quantize && output.is_float()) steps += 2 * quantize->to.quantization.scales[0];
  }
  return steps;
}

Case attempt_case(Random& r, const std::vector<Maker>& makers, bool is_long) {
  const bool is_quantized = r.chance(0.2);
  Draft draft(r, r.chance(0.3), is_quantized);
  for (int64_t left = !is_long ? 1 : is_quantized ? r.between(2, 3) : r.between(2, 8); left > 0; --left) {
    const Maker& maker = makers[r.between(0, std::ssize(makers) - 1)];
    require(maker.suits_quantization || !is_quantized, "it has no quantized form");
    maker.make(draft);
  }
  Case made{draft.finish(), draft.samples()};
  require(made.graph.size() > 0, "it does nothing");
  if (is_quantized) {
    made.graph =
        quantized_twin(made.graph, r.one_of({DType::int8, DType::int8, DType::uint8, DType::int16}), made.inputs);
  }
  for (const Value output : made.graph.output_values()) made.steps.push_back(steps_allowed(output, made.graph));
  for (const Tensors& inputs : made.inputs) {
    for (const Tensor& output :
         made.expected.emplace_back(Engine(made.graph, {.threads = 1, .tuned = false}).run(inputs))) {
      for (const float value : output.floats()) require(std::abs(value) < 1e4, "its values are too large");
    }
  }
  if (is_quantized && r.chance()) unfold_quantization(made.graph);
  return made;
}

Case make_case(Random& r, const std::string& ops) {
  const std::vector<Maker> makers = makers_for(ops);
  for (int tries = 0;; ++tries) {
    try {
      return attempt_case(r, makers, ops == "many");
    } catch (const Refusal&) {
      if (tries == 1000) throw;
    }
  }
}

void save(const Path& path, const Tensors& tensors) {
  NamedTensors named;
  for (const Tensor& tensor : tensors) named.push_back({std::to_string(named.size()), tensor});
  write_npz(path, named);
}

void write_model(const Graph& graph, const Path& path, int opset) {
  const Format* format = format_for_extension(path);
  if (format == nullptr) bad_input("no format has the extension {}", path.extension().string());
  std::string reasons;
  try {
    Model model{graph.clone()};
    for (const Problem& problem : legalize_and_lower(model, *format, {.lowering = {.opset = opset}}).blocked) {
      reasons += fmt::format("{}: {}\n", problem.layer.op, problem.reason);
    }
    if (reasons.empty()) {
      StagedFiles files(path);
      format->exporter->write(model, files);
      files.commit();
      return;
    }
  } catch (const Refusal& refusal) {
    reasons = fmt::format("the whole model: {}\n", refusal.what());
  }
  std::ofstream(path.parent_path() / ("refused" + path.extension().string() + ".txt")) << reasons;
}

void write_case(const Path& folder, uint64_t seed, const std::string& ops, const std::string& opset,
                const Strings& extensions) {
  Random r(seed);
  const Case made = make_case(r, ops);
  const int drawn = r.chance(0.3) ? 0 : static_cast<int>(r.between(onnx::kOldestOpset, kNewestOpsetThatRuns));
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "graph.txt") << to_string(made.graph);
  write_npy(folder / "steps.npy", Tensor::of_floats(made.steps));
  for (size_t i = 0; i < made.inputs.size(); ++i) {
    save(folder / fmt::format("inputs_{}.npz", i), made.inputs[i]);
    save(folder / fmt::format("expected_{}.npz", i), made.expected[i]);
  }
  for (const std::string& extension : extensions) {
    write_model(made.graph, folder / ("model." + extension), opset == "any" ? drawn : std::stoi(opset));
  }
}

}  // namespace
}  // namespace opfit::testing

int main(int count, char** words) {
  const opfit::Strings arguments(words + 1, words + count);
  try {
    if (arguments.size() < 6) opfit::bad_input("usage: random_graphs FOLDER FIRST_SEED COUNT OPS OPSET EXTENSION...");
    const uint64_t first = std::stoull(arguments[1]);
    for (uint64_t seed = first; seed < first + std::stoull(arguments[2]); ++seed) {
      opfit::testing::write_case(opfit::Path(arguments[0]) / std::to_string(seed), seed, arguments[3], arguments[4],
                                 {arguments.begin() + 5, arguments.end()});
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
