#include "compile/compile.h"

#include "compile/fit.h"
#include "formats/formats.h"
#include "support/graphs.h"
#include "support/platform/scratch.h"

namespace opfit::testing {
namespace {

const Ints kShape{1, 8};

Dialect first_format() { return formats().front()->dialect; }

// relu(x * weights), made in memory.
Model dense_layer() {
  const Tensor weights = Random(1).floats({8, 4}, -1, 1);
  Graph graph = graph_on(Random(0).floats(kShape).type(),
                         [&](Builder& b, Value x) { return b.relu(b.matmul(x, b.constant(weights))); });
  return {.graph = std::move(graph), .origin = first_format()};
}

Tensor sample(size_t index) { return Random(100 + index).floats(kShape); }

// Saves the result, reads it back and runs it, with the I/O map between it and the source's inputs and outputs.
Tensors run_as_source(const Compiled& compiled, Dialect format, const Tensors& inputs) {
  const ScratchFolder folder;
  StagedFiles files(folder.path() / ("result" + std::string(format_of(format).extension)));
  exporter_of(format).write(compiled.model, files);
  Model model = read_model(files.close());
  for (const Problem& problem : importer_of(format).import_ops(model, {})) ADD_FAILURE() << problem.reason;
  return compiled.io_map.to_reference_outputs(run(model.graph, compiled.io_map.to_changed_inputs(inputs)));
}

CompileOptions calibrated_in_memory() {
  CompileOptions options{.quantize = QuantizeMode::int8};
  options.calibration.samples = [](const InputSpecs&) {
    return SampleSet{.size = 32, .at = [](size_t index) { return Tensors{sample(index)}; }};
  };
  return options;
}

TEST(Compile, LowersAModelInMemoryToEachFormat) {
  const Tensors inputs{sample(0)};
  for (const Format* format : formats()) {
    if (format->exporter == nullptr) continue;
    const Compiled compiled = compile(dense_layer(), plain_profile(format->dialect), {});
    for (const Node* node : compiled.model.graph.nodes()) EXPECT_EQ(node->dialect, format->dialect);
    EXPECT_FALSE(compiled.lossy);
    EXPECT_FALSE(compiled.reference.edited);
    EXPECT_TRUE(are_close(run_as_source(compiled, format->dialect, inputs), run(dense_layer().graph, inputs)));
  }
}

TEST(Compile, RecordsEditsInTheIoMap) {
  const CompileOptions options{
      .edits = {.means = {{"", {10}}}, .scales = {{"", {4}}}, .layouts = {{"", {"nc", "nc"}, Layout{"cn", "cn"}}}}};
  const Compiled compiled = compile(dense_layer(), plain_profile(first_format()), options);

  const Tensors inputs{sample(0)};
  const Tensor fed = compiled.io_map.to_changed_inputs(inputs).at(0);
  EXPECT_EQ(fed.shape(), (Ints{8, 1}));
  EXPECT_FLOAT_EQ(fed.floats()[0], inputs[0].floats()[0] * 4 + 10);
  EXPECT_TRUE(are_close(run_as_source(compiled, first_format(), inputs), run(dense_layer().graph, inputs)));
}

TEST(Compile, CalibratesAndCachesThroughCallbacks) {
  std::optional<NamedTensors> cached;
  CompileOptions options = calibrated_in_memory();
  options.calibration.cache = {"the cache", [&] { return cached; }, [&](const NamedTensors& all) { cached = all; }};
  const Profile& target = plain_profile(first_format());
  const Tensors inputs{sample(0)};

  const Compiled first = compile(dense_layer(), target, options);
  ASSERT_TRUE(first.quantization && cached);
  EXPECT_EQ(first.quantization->mode, "int8");
  EXPECT_EQ(first.quantization->samples, 32);
  const Tensors outputs = run_as_source(first, target.format, inputs);
  EXPECT_TRUE(are_close(outputs, run(dense_layer().graph, inputs), 0.05));

  options.calibration.samples = nullptr;
  const Compiled second = compile(dense_layer(), target, options);
  EXPECT_EQ(second.quantization.value().data, Strings{"the ranges are from the cache"});
  EXPECT_TRUE(are_close(run_as_source(second, target.format, inputs), outputs, 0));
}

TEST(Compile, LiftsLayersUntilTheScoreHolds) {
  CompileOptions options = calibrated_in_memory();
  options.calibration.max_drop = 0.5;
  options.calibration.score = [](const Model& lowered) { return is_float_model(lowered) ? 1.0 : 0.0; };

  const QuantizationReport report = compile(dense_layer(), plain_profile(first_format()), options).quantization.value();
  EXPECT_EQ(report.mode, "float32");
  EXPECT_EQ(report.float_score, 1.0);
  EXPECT_EQ(report.score, 1.0);
  EXPECT_FALSE(report.lifted.empty());
}

TEST(Compile, LeavesIllegalLayersForThePartitionToReport) {
  const Profile takes_nothing{.name = "nothing", .format = first_format()};
  const CompileOptions options{.is_target_chosen = true};
  const Compiled compiled = compile(dense_layer(), takes_nothing, options);
  EXPECT_FALSE(partition_of(takes_nothing, compiled).runs);
  EXPECT_THROW(require_fit(compiled, takes_nothing, options), Blocked);
}

TEST(Compile, RejectsOptionsThatDoNotSuitTheModel) {
  const Profile& target = plain_profile(first_format());
  EXPECT_THROW(compile(dense_layer(), target, {.edits = {.shapes = {{"absent", {1, 8}}}}}), BadInput);
  EXPECT_THROW(compile(dense_layer(), target, {.quantize = QuantizeMode::int8}), BadInput);  // without samples
}

TEST(Compile, ACopyHasSourcesOfItsOwn) {
  Model source = dense_layer();
  const auto layer = std::make_shared<Source>(Source{.index = 0, .name = "dense"});
  for (Node* node : source.graph.nodes()) node->sources = {layer};

  const Model copy = copy_to_compile(source);
  const std::vector<Node*> nodes = copy.graph.nodes();
  ASSERT_GT(nodes.size(), 1U);
  EXPECT_NE(nodes.front()->sources.at(0), layer);
  EXPECT_EQ(nodes.front()->sources.at(0), nodes.back()->sources.at(0));
  EXPECT_EQ(nodes.front()->sources.at(0)->name, "dense");
}

}  // namespace
}  // namespace opfit::testing
