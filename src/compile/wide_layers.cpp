#include "compile/wide_layers.h"

#include <list>

#include "quantize/plan.h"

namespace opfit {

bool is_refused_in_int16(const Node& layer, const Format& format, const LowerOptions& options) {
  constexpr float kStep = 1.0F / 32768;  // a scale that every kernel takes
  Node wide = layer;
  std::list<ValueData> values;
  const auto store_as = [&](Value& value, DType dtype) {
    if (!value || value.dtype() != DType::float32) return;
    const Encoding stored{dtype, Quantization::per_tensor(dtype == DType::int8 ? 1 : kStep, 0)};
    ValueData& data = values.emplace_back(ValueData{.type = value.type().with_encoding(stored)});
    if (value.is_constant()) {
      data.constant = Tensor::deferred(data.type, [real = value.constant(), stored] { return real.converted(stored); });
    }
    value = Value(&data);
  };
  for (size_t i = 0; i < wide.inputs.size(); ++i) {
    const bool is_parameter = i > 0 && is_product(layer) && wide.inputs[i].is_constant();
    store_as(wide.inputs[i], !is_parameter ? DType::int16 : i == 1 ? DType::int8 : DType::int32);
  }
  for (Value& output : wide.outputs) store_as(output, DType::int16);
  return why_not_lowered(wide, format, options).has_value();
}

}  // namespace opfit
