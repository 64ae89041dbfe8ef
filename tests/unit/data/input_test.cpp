#include "data/input.h"

#include "data/npy.h"
#include "support/graphs.h"

namespace opfit::testing {
namespace {

TEST(Input, ShapesAdaptWithoutReordering) {
  const Type image{DType::float32, {Dim::input_symbol(), 3, 4, 5}};
  EXPECT_EQ(shape_as_input({3, 4, 5}, image), (Ints{1, 3, 4, 5}));
  EXPECT_EQ(shape_as_input({120}, image), (Ints{2, 3, 4, 5}));
  EXPECT_FALSE(shape_as_input({1, 4, 5, 3}, image));
  EXPECT_FALSE(shape_as_input({61}, image));
}

TEST(Input, FloatsAreQuantizedAndIntegersAreStored) {
  const InputSpec input{"x", {DType::int8, {2}, Quantization::per_tensor(0.5F, 10)}};
  EXPECT_EQ(as_input(Tensor::of_floats({1, 2}), input, "data").ints(), (Ints{12, 14}));
  EXPECT_EQ(as_input(Tensor::of_ints({1, 2}), input, "data").ints(), (Ints{1, 2}));
  EXPECT_THROW(as_input(Tensor::of_ints({1, 200}), input, "data"), BadInput);
}

TEST(Npy, ReadsWhatItWritesAndNoPartOfIt) {
  for_random_cases(20, [](Random& r) {
    const Tensor tensor = r.floats(r.sizes(r.between(0, 4)));
    std::string file = npy_header(tensor);
    file.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.byte_count());
    const Bytes bytes = std::as_bytes(std::span(file));
    EXPECT_EQ(parse_npy(bytes, "x.npy", nullptr), tensor);
    EXPECT_THROW(parse_npy(bytes.first(r.between(0, std::ssize(bytes) - 1)), "x.npy", nullptr), BadInput);
  });
}

}  // namespace
}  // namespace opfit::testing
