#include "formats/common/quantized_layer.h"

#include <algorithm>

namespace opfit {

bool is_quantized_layer(const Node& as_read) {
  const std::string& op = as_read.type;
  if (op.starts_with("QLinear") || op.starts_with("FakeQuant") || op.find("Integer") != std::string::npos) return true;
  if (op.find("Quantize") != std::string::npos || op == "DequantizeLinear" || op == "QGemm") return true;
  return std::any_of(as_read.inputs.begin(), as_read.inputs.end(), [](Value x) { return x && x.is_quantized(); });
}

}  // namespace opfit
