#include "passes/edit.h"

#include "checks.h"
#include "formats/onnx/onnx.h"

namespace opfit::testing {
namespace {

Strings names_of(const std::vector<Port>& ports) {
  Strings names;
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

std::string complaint(const std::function<void()>& request) {
  try {
    request();
  } catch (const BadInput& error) {
    return error.what();
  }
  return "accepted";
}

// image -> stem -> neck (with mask) -> head, of ops that nothing knows. The file gives no type for "neck/out".
Model foreign_model() {
  Model model;
  Graph& graph = model.graph;
  const Type quantized{DType::int8, {1, 4}, Quantization::per_tensor(0.5F, 3)};
  const auto layer = [&](const std::string& name, Values inputs, const Type& type) {
    Node node;
    node.dialect = onnx::kDialect;
    node.type = "Mystery";
    node.name = name;
    node.inputs = std::move(inputs);
    node.outputs = {graph.add_value(type, name + "/out")};
    return graph.append(std::move(node)).output();
  };
  const Value stem = layer("stem", {graph.add_input(floats({Dim::input_symbol(), 4}), "image"), Value()}, quantized);
  const Value neck = layer("neck", {stem, graph.add_input(floats({2}), "mask")}, Type::unknown());
  graph.add_output(layer("head", {neck}, floats({1})), "head/out");
  return model;
}

Model model_of(Graph graph) {
  Model model;
  model.graph = std::move(graph);
  return model;
}

TEST(Cut, StopsAtTensorsAndLayersAndDropsUnusedInputs) {
  for (const char* name : {"stem/out", "stem", "stem:0", "0:neck"}) {
    Model model = foreign_model();
    cut(model, {}, {name});
    EXPECT_EQ(names_of(model.graph.inputs()), Strings{"image"});
    EXPECT_EQ(names_of(model.graph.outputs()), Strings{"stem/out"});
    EXPECT_EQ(model.graph.size(), 1U);
  }
}

TEST(Cut, StartsAtATensorWithItsQuantization) {
  Model model = foreign_model();
  cut(model, {"stem/out"}, {});
  EXPECT_EQ(names_of(model.graph.inputs()), (Strings{"stem/out", "mask"}));
  EXPECT_EQ(model.graph.inputs()[0].value.quantization(), Quantization::per_tensor(0.5F, 3));
  EXPECT_EQ(model.graph.size(), 2U);
}

TEST(Cut, AsksForTypesThatTheFileLeavesOut) {
  Model model = foreign_model();
  EXPECT_NE(complaint([&] { cut(model, {"head"}, {}); }).find("what type"), std::string::npos);
  model = foreign_model();
  cut(model, {"head"}, {}, [](const std::string& name) { return floats({name == "neck/out" ? 7 : 0}); });
  EXPECT_EQ(model.graph.inputs().at(0).value.type(), floats({7}));
}

TEST(Cut, ExplainsWhatIsWrong) {
  Model model = foreign_model();
  EXPECT_NE(complaint([&] { cut(model, {}, {"Nekc/out"}); }).find("nearest: \"neck/out\""), std::string::npos);
  EXPECT_NE(complaint([&] { cut(model, {"mask"}, {"stem"}); }).find("no output depends"), std::string::npos);
}

TEST(Cut, HalvesComposeToTheWhole) {
  for_random_cases(60, [](Random& r) {
    Model first = model_of(random_network(r, 10));
    if (first.graph.size() == 0) return;
    first.graph.nodes()[r.between(0, static_cast<int64_t>(first.graph.size()) - 1)]->output().data().name = "middle";
    const Tensors inputs = random_inputs(r, first.graph);
    const Tensors expected = run(first.graph, inputs);
    Model second = first.clone();
    cut(first, {}, {"middle"});
    cut(second, {"middle"}, {});
    Tensors between = run(first.graph, inputs);
    if (second.graph.inputs().size() > 1) between.push_back(inputs[0]);
    EXPECT_TRUE(are_close(run(second.graph, between), expected, 0));
  });
}

TEST(Inputs, TakeShapesAndValues) {
  Model model = foreign_model();
  set_input_shape(model.graph, "image", {5, -1});
  EXPECT_EQ(model.graph.inputs()[0].value.dim(0), Dim(5));
  EXPECT_FALSE(model.graph.inputs()[0].value.dim(1).is_known());
  EXPECT_THROW(set_input_shape(model.graph, "image", {5}), BadInput);
  EXPECT_THROW(set_input_shape(model.graph, "", {5, 4}), BadInput);
  EXPECT_THROW(freeze_input(model.graph, "mask", Tensor::of_ints({1, 2, 3})), BadInput);
  freeze_input(model.graph, "mask", Tensor::of_ints({7}));
  EXPECT_EQ(names_of(model.graph.inputs()), Strings{"image"});
  EXPECT_EQ(model.graph.nodes()[1]->input(1).constant(), Tensor::of_floats({7, 7}));
}

TEST(Freezing, RefusesANumberThatTheInputCannotHold) {
  const auto frozen = [](DType dtype, double number) {
    Graph graph = graph_on({dtype, {2}}, [](Builder&, Value x) { return x; });
    freeze_input(graph, "", Tensor::scalar(DType::float64, number));
    return graph.outputs()[0].value.constant().ints();
  };
  EXPECT_EQ(frozen(DType::uint8, 255), (Ints{255, 255}));
  EXPECT_THROW(frozen(DType::uint8, 256), BadInput);
  EXPECT_THROW(frozen(DType::int32, 0.5), BadInput);
}

TEST(Preprocessing, ReversesThenSubtractsThenDividesAndFoldsWhereExact) {
  for_random_cases(40, [](Random& r) {
    const bool last = r.chance();
    const int64_t kernel = r.one_of({1, 3});
    const int axis = last ? 3 : 1;
    const Type type = floats({1, 3, 3, 3});  // only the convolution can tell where the channels are
    Model model = model_of(graph_on(type, [&](Builder& b, Value x) { return add_conv(b, r, x, 2, kernel, last); }));
    const Preprocessing steps{r.chance(), {1, 2, 3}, r.chance() ? Floats{2, 4, 5} : Floats{3}};
    const Graph by_hand = graph_on(type, [&](Builder& b, Value x) {
      const auto numbers = [&](const Floats& v) { return b.along_axis(b.constant(Tensor::of_floats(v)), axis, 4); };
      if (steps.reverse_channels) x = b.reverse(x, axis);
      return b.inline_graph(model.graph, {b.divide(b.minus(x, numbers(steps.mean)), numbers(steps.scale))})[0];
    });
    add_preprocessing(model, "", steps);
    simplify(model.graph);
    const Tensors inputs = random_inputs(r, by_hand);
    EXPECT_TRUE(are_close(run(model.graph, inputs), run(by_hand, inputs)));
    EXPECT_EQ(op_names(model.graph), (kernel == 1 ? Strings{"Conv"} : Strings{"Binary", "Conv"}));
  });
}

TEST(Preprocessing, FallsBackOnTheOnlyAxisOfThreeAndRefusesToGuess) {
  const auto model_on = [](const Shape& shape) { return model_of(single_op(Clip{0, 1}, {floats(shape)})); };
  const auto axis_of = [&](const Shape& shape) { return find_channel_axis(model_on(shape).graph.inputs()[0].value); };
  EXPECT_EQ(axis_of({1, 8, 8, 3}), 3);
  EXPECT_EQ(axis_of({3, 8, 8}), 0);
  EXPECT_EQ(axis_of({1, 8, 3, 8}), std::nullopt);
  Model model = model_on({1, 3, 8, 3});
  EXPECT_THROW(add_preprocessing(model, "", {.mean = {1, 2, 3}}), BadInput);
  EXPECT_THROW(add_preprocessing(model, "", {.mean = {1, 2}, .channel_axis = 1}), BadInput);
  EXPECT_THROW(add_preprocessing(model, "", {.scale = {0}}), BadInput);
  add_preprocessing(model, "", {.mean = {1, 2, 3}, .channel_axis = 1});
  EXPECT_EQ(model.graph.size(), 2U);
}

TEST(BoundaryDType, KeepsTheRealValuesThroughEveryChange) {
  for_random_cases(60, [](Random& r) {
    const Type type = floats({3, 4}).with_encoding(r.quantized());
    const Encoding result = r.quantized();
    const bool has_plain_ports = r.chance();
    Model model = model_of(graph_on(has_plain_ports ? type.with_dtype(type.dtype) : type, [&](Builder& b, Value x) {
      x = b.unary(UnaryFn::tanh, b.add(Reinterpret{type.quantization}, x), result);
      return has_plain_ports ? b.add(Reinterpret{}, x) : x;
    }));
    const Tensor x = r.tensor(type);
    const Tensor expected = Op(Unary{UnaryFn::tanh}).run({x}, result)[0].real();
    for (const DType dtype :
         {r.one_of({DType::uint8, DType::float32}), r.one_of({DType::uint8, DType::float32}), DType::int8}) {
      set_boundary_dtype(model, dtype);
      const Tensor y = run(model.graph, {x.converted(model.graph.inputs()[0].value.encoding())})[0];
      EXPECT_EQ(y.dtype(), dtype);
      EXPECT_EQ(model.graph.inputs()[0].value.dtype(), dtype);
      EXPECT_TRUE(are_close({y.real()}, {expected}, 0));
    }
    EXPECT_EQ(op_names(model.graph), Strings{"Unary"});
  });
}

TEST(BoundaryDType, RefusesIntegersForAFloatModel) {
  Model model = model_of(single_op(Clip{0, 1}, {floats({2})}));
  EXPECT_THROW(set_boundary_dtype(model, DType::int8), BadInput);
}

}  // namespace
}  // namespace opfit::testing
