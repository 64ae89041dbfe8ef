#include <fstream>

#include "formats/common/op_schema.h"
#include "formats/tflite/tflite.h"
#include "support/graphs.h"
#include "support/platform/file.h"
#include "target/placement.h"

namespace opfit::testing {
namespace {

constexpr std::string_view kExample = R"(
name: example-npu
format: tflite
source: a guide
fallback: one-segment
tensors: {types: [int8], rank: {max: 4}, shape: static}
ops:
  ADD, QUANTIZE:
  STRIDED_SLICE:
    strides: {constant: true, each: {one_of: [1]}}
  DEPTHWISE_CONV_2D:
    - stride_h: {min: 1, max: 3}
      filter: {constant: true}
    - {when: {padding: same}, dilation_h_factor: {same_as: dilation_w_factor}, grade: unverified}
)";

Profile profile_of(std::string_view yaml) {
  const Path path = Path(::testing::TempDir()) / fmt::format("profile-{}.yaml", getpid());
  std::ofstream(path) << yaml;
  const std::shared_ptr<void> cleanup(nullptr, [&](void*) { std::filesystem::remove(path); });
  return load_profile(path.string(), {"builtin"});
}

Value layer(Graph& graph, std::string type, Values inputs, Attributes attributes = {}) {
  Node node;
  node.dialect = tflite::kDialect;
  node.type = std::move(type);
  node.inputs = std::move(inputs);
  node.attributes = std::move(attributes);
  node.outputs = {graph.add_value({DType::int8, {1, 4, 4, 3}})};
  return graph.append(std::move(node)).output();
}

std::string error_of(std::string_view yaml) {
  try {
    profile_of(yaml);
  } catch (const BadInput& error) {
    return std::string(error.what()).substr(std::string(error.what()).find("line"));
  }
  return "accepted";
}

TEST(Profile, EachBuiltInOneLoads) {
  for (const std::string& name : built_in_profiles()) EXPECT_EQ(load_profile(name, {}).name, name);
}

TEST(Profile, SaysWhatWasFoundAndWhatIsAllowed) {
  const Profile profile = profile_of(kExample);
  Graph graph;
  const Value x = graph.add_input({DType::int8, {1, 4, 4, 3}}, "x");
  const Value steps = graph.add_constant(Tensor::of_ints({1, 1, 4, 1}, DType::int32));
  EXPECT_EQ(why_illegal(profile, *layer(graph, "STRIDED_SLICE", {x, steps, steps, steps}).producer()),
            "strides are [1,1,4,1]; example-npu allows only 1");

  const Attributes options{{"stride_h", 4}, {"padding", "SAME"}, {"dilation_h_factor", 2}, {"dilation_w_factor", 1}};
  const std::vector<Finding> found = findings(profile, *layer(graph, "DEPTHWISE_CONV_2D", {x, x}, options).producer());
  ASSERT_EQ(found.size(), 3U);
  EXPECT_EQ(found[0].reason, "stride_h is 4; example-npu allows 1 to 3");
  EXPECT_EQ(found[1].reason, "filter is not constant; example-npu does not allow that");
  EXPECT_EQ(found[2].evidence.grade, Grade::unverified);
  EXPECT_EQ(found[2].evidence.source, "a guide");
}

TEST(Profile, OneSegmentEndsAtTheFirstRefusalAfterItsStart) {
  Graph graph;
  const Value first = layer(graph, "QUANTIZE", {graph.add_input({DType::float32, {1, 4, 4, 3}}, "x")});
  const Value sum = layer(graph, "ADD", {first, first});
  layer(graph, "ADD", {layer(graph, "ELU", {sum}), sum});
  layer(graph, "ADD", {sum, sum});
  const Placement placement = place_layers(profile_of(kExample), graph);
  std::vector<Place> places;
  for (const PlacedLayer& each : placement.layers) places.push_back(each.place);
  using enum Place;
  EXPECT_EQ(places, (std::vector{refused, target, refused, downstream, target}));
  EXPECT_TRUE(placement.runs);
}

TEST(Profile, ExtendsABuiltInOne) {
  const Profile profile = profile_of(
      "\xEF\xBB\xBF"
      "extends: TFLite\r\nops:\r\n  GELU: false\r\n");
  Graph graph;
  EXPECT_NE(why_illegal(profile, *layer(graph, "GELU", {}).producer()), std::nullopt);
  EXPECT_EQ(why_illegal(profile, *layer(graph, "ADD", {}).producer()), std::nullopt);
}

TEST(Profile, TakesTheSchemeAndTheGapsOfItsFormatUnlessItHasItsOwn) {
  const Profile old = profile_of("version: 1\nextends: edgetpu\nformat: onnx");
  EXPECT_EQ(old.quantization.coverage, Coverage::convolutions);
  EXPECT_EQ(old.quantization.activations, DType::uint8);
  EXPECT_EQ(old.gaps, plain_profile(old.format).gaps);

  const Profile own = profile_of("quantization: {coverage: products}\ngaps: [auto-pad]\nformat: onnx");
  EXPECT_EQ(own.quantization.coverage, Coverage::products);
  EXPECT_EQ(own.gaps, Gaps{"auto-pad"});
}

TEST(OpSchema, GivesEachAxisItsRole) {
  EXPECT_EQ(axis_roles(kChannelsFirst, 4), "NCHW");
  EXPECT_EQ(axis_roles(kChannelsFirst, 3), "NCW");
  EXPECT_EQ(axis_roles(kChannelsFirst, 1), "C");
  EXPECT_EQ(axis_roles(kChannelsLast, 5), "NNHWC");
  EXPECT_EQ(axis_roles(kChannelsLast, 0), "");
}

TEST(Profile, MistakesAreNamedWithTheirLine) {
  EXPECT_EQ(error_of("format: tflite\nops:\n  ADD: {input: {rnak: 4}}"),
            "line 3: \"rnak\" is not a kind of limit, nor a property that can be limited here");
  EXPECT_EQ(error_of("version: 3\nformat: onnx"), "line 1: this opfit reads profiles of versions 1 to 2");
  EXPECT_EQ(error_of("format: onnx\nruntime: abacus"), "line 2: \"abacus\" is not one of builtin");
  EXPECT_EQ(error_of("format: caffe"), "line 1: \"caffe\" is not one of onnx, tflite, openvino");
}

}  // namespace
}  // namespace opfit::testing
