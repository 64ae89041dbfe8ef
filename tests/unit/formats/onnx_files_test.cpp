#include <fstream>

#include "formats/onnx/onnx.h"
#include "formats/onnx/write.h"
#include "support/graphs.h"

namespace opfit::testing {
namespace {

class OnnxFiles : public ::testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  // A node of another domain that reads these constants.
  Path written(const Tensors& constants, uint64_t most_bytes) const {
    Model model;
    Node node;
    node.dialect = onnx::kDialect;
    node.type = "Mix";
    node.domain = "example";
    node.attributes = {{"sizes", Ints{-1, 2}}, {"rate", 0.5}, {"none", Floats{}}};
    node.inputs = {model.graph.add_input({DType::float32, {Dim::input_symbol("batch")}}, "x"), Value()};
    for (const Tensor& tensor : constants) node.inputs.push_back(model.graph.add_constant(tensor, "same name"));
    node.outputs = {model.graph.add_value(Type::unknown())};
    model.graph.add_output(model.graph.append(node).output(), "y");
    StagedFiles files(folder_ / "model.onnx");
    onnx::write_within(model, files, most_bytes);
    files.commit();
    return files.destination();
  }

  const Path folder_ = Path(::testing::TempDir()) / fmt::format("onnx_files_{}", std::random_device()());
};

TEST_F(OnnxFiles, KeepEveryKindInsideAndOutsideTheFile) {
  Random r(0);
  Tensors constants;
  for (auto dtype = static_cast<int>(DType::boolean); dtype <= static_cast<int>(DType::float64); ++dtype) {
    constants.push_back(r.tensor({static_cast<DType>(dtype), {r.between(0, 3), 701}}));
  }
  constants.push_back(Tensor::of_ints({-8, 7, -1}, DType::int4));
  for (const uint64_t most_bytes : {uint64_t{1} << 30, uint64_t{100}}) {
    const Model model = onnx::read(MappedFile(written(constants, most_bytes)));
    EXPECT_EQ(std::filesystem::exists(folder_ / "model.onnx.data"), most_bytes == 100);
    const Node& node = *model.graph.nodes().at(0);
    EXPECT_EQ(node.input(0).dim(0).label(), "batch");
    EXPECT_FALSE(node.inputs[1]);
    EXPECT_EQ(node.attributes.integers("sizes"), (Ints{-1, 2}));
    EXPECT_TRUE(node.attributes.numbers("none").empty());
    for (size_t i = 0; i < constants.size(); ++i) EXPECT_TRUE(node.input(i + 2).constant() == constants[i]) << i;
  }
}

TEST_F(OnnxFiles, AreBadInputWhenCutShortAndNeverCrashWhenDamaged) {
  const std::string whole(MappedFile(written({Tensor::of_floats({1, 2, 3})}, 1000)).text());
  const auto reads = [&](const std::string& bytes) {
    std::ofstream(folder_ / "damaged.onnx", std::ios::binary) << bytes;
    try {
      return onnx::read(MappedFile(folder_ / "damaged.onnx")).origin == onnx::kDialect;
    } catch (const BadInput& error) {
      EXPECT_NE(std::string(error.what()).find("damaged.onnx"), std::string::npos);
      return false;
    }
  };
  int accepted = 0;
  for (size_t size = 1; size < whole.size(); ++size) accepted += reads(whole.substr(0, size)) ? 1 : 0;
  EXPECT_EQ(accepted, 1);  // between the two opset imports

  for_random_cases(300, [&](Random& r) {
    std::string bytes = whole;
    bytes[r.between(0, std::ssize(bytes) - 1)] = static_cast<char>(r.between(0, 255));
    reads(bytes);
  });
}

}  // namespace
}  // namespace opfit::testing
