#include "compile/options.h"

#include <array>

namespace opfit {

std::string to_string(QuantizeMode mode) {
  constexpr std::array kNames{"keep", "int8", "int16", "int4", "dynamic", "int8-weights", "fp16", "none"};
  return kNames.at(static_cast<size_t>(mode));
}

bool CompileOptions::asks_for_new_layers() const {
  return quantize != QuantizeMode::keep || opset != 0 || edits.channels_last || edits.reverse_channels ||
         !edits.means.empty() || !edits.scales.empty() || !edits.layouts.empty() || !edits.output_factors.empty() ||
         edits.io_dtype != DType::unknown || !edits.quantized_inputs.empty() || edits.kv_cache.form != CacheForm::keep;
}

}  // namespace opfit
