#include "formats/onnx/probe_support.h"

namespace opfit::onnx {
namespace {

std::vector<NativeOps> native_ops() {
  constexpr int kOperandsOpset = 13;  // in which the attributes `split` and `axes` became operands
  const Shape whole{1, 2, 2, 4};
  const Shape half{1, 2, 2, 2};
  const Shape bare{2, 2, 4};
  const Tensor ones = Tensor::full(DType::float32, {2}, 1);
  return {
      {"Identity, Reciprocal", {whole}, {whole}},
      {.ops = "Greater", .inputs = {whole, whole}, .outputs = {whole}, .gives_booleans = true},
      {"Flatten", {whole}, {{1, 16}}},
      {"Squeeze", {whole}, {bare}},
      {"GlobalMaxPool", {whole}, {{1, 2, 1, 1}}},
      {.ops = "BatchNormalization",
       .inputs = {whole},
       .outputs = {whole},
       .constants = {ones, ones, ones, ones},
       .needs_floats = true},
      {.ops = "InstanceNormalization",
       .inputs = {whole},
       .outputs = {whole},
       .constants = {ones, ones},
       .needs_floats = true},
      {.ops = "Split",
       .inputs = {whole},
       .outputs = {half, half},
       .attributes = {{"axis", 3}},
       .constants = {Tensor::of_ints({2, 2})},
       .first_opset = kOperandsOpset},
      {.ops = "Unsqueeze",
       .inputs = {bare},
       .outputs = {whole},
       .constants = {Tensor::of_ints({0})},
       .first_opset = kOperandsOpset},
  };
}

}  // namespace

constinit const ProbeSupport kProbeSupport{.native_ops = native_ops};

}  // namespace opfit::onnx
