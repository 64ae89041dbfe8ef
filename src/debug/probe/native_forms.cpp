#include <algorithm>

#include "debug/probe/forms.h"
#include "support/words.h"

namespace opfit::probing {
namespace {

Values emit(SampleBuilder& s, const NativeOps& native, const std::string& op) {
  const int opset = s.options().opset;
  require(opset == 0 || opset >= native.first_opset, "opset {} lacks this form of {}", opset, op);
  require(!native.needs_floats || is_float(s.set.dtype), "{} takes only floats", op);
  Values inputs;
  for (const Shape& shape : native.inputs) inputs.push_back(s.tensor(shape));
  for (const Tensor& constant : native.constants) inputs.push_back(s.constant(constant));
  if (native.constants_come_first) std::ranges::rotate(inputs, inputs.begin() + std::ssize(native.inputs));
  Types outputs;
  const Encoding result = native.gives_booleans ? Encoding{DType::boolean} : s.encoding();
  for (const Shape& shape : native.outputs) outputs.push_back(Type{.shape = shape}.with_encoding(result));
  return s.emit_node(op, inputs, outputs, native.attributes).outputs;
}

}  // namespace

void add_native_forms(std::vector<Form>& forms, const Format& format) {
  for (const NativeOps& native : format.probing->native_ops()) {
    for (const std::string& op : split_list(native.ops)) {
      forms.push_back({[=](SampleBuilder& s) { return emit(s, native, op); }});
    }
  }
}

}  // namespace opfit::probing
