#include "formats/tflite/probe_support.h"

namespace opfit::tflite {
namespace {

std::vector<NativeOps> native_ops() {
  const Shape whole{1, 2, 2, 4};
  const Shape half{1, 2, 2, 2};
  const Shape row{1, 2, 4};
  const Shape bare{2, 2, 4};
  const Tensor first = Tensor::scalar(DType::int32, 0);
  const Tensor last = Tensor::scalar(DType::int32, 3);
  return {
      {"NEG, SQUARE, RELU_0_TO_1", {whole}, {whole}},
      {"DIV", {whole, whole}, {whole}},
      {.ops = "EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL",
       .inputs = {whole, whole},
       .outputs = {whole},
       .gives_booleans = true},
      {.ops = "SPLIT",
       .inputs = {whole},
       .outputs = {half, half},
       .attributes = {{"num_splits", 2}},
       .constants = {last},
       .constants_come_first = true},
      {"SPLIT_V", {whole}, {half, half}, {{"num_splits", 2}}, {Tensor::of_ints({2, 2}, DType::int32), last}},
      {"UNPACK", {whole}, {row, row}, {{"num", 2}, {"axis", 1}}},
      {"PACK", {row, row}, {whole}, {{"values_count", 2}, {"axis", 1}}},
      {"SQUEEZE", {whole}, {bare}, {{"squeeze_dims", Ints{0}}}},
      {"EXPAND_DIMS", {bare}, {whole}, {}, {first}},
  };
}

}  // namespace

constinit const ProbeSupport kProbeSupport{
    .is_default = true,
    .types = "int8, uint8, int16, float32",
    .fallback = "cpu",
    .arg_reduce_keeps_axis = false,
    .native_ops = native_ops,
};

}  // namespace opfit::tflite
