#include "formats/common/noise.h"
#include "formats/openvino/import/converters.h"

namespace opfit::openvino {
namespace {

Outcome import_uniform(Builder& b, const Node& n) {
  const DType dtype = dtype_attribute(n, "output_type");
  const Value low = b.cast(b.reshape(n.input(1), {}), dtype);
  const Value range = b.minus(b.cast(b.reshape(n.input(2), {}), dtype), low);
  const Value unit = noise(b, Distribution::uniform, b.to_dims(n.input(0), true));
  return b.plus(b.cast(b.times(unit, b.cast(range, DType::float32)), dtype), low);  // a cast to integers rounds down
}

Outcome import_multinomial(Builder& b, const Node& n) {
  const Value logits = n.attributes.flag("log_probs") ? n.input(0) : b.unary(UnaryFn::log, n.input(0));
  const auto sample = n.attributes.flag("with_replacement") ? sample_with_replacement : sample_without_replacement;
  return sample(b, logits, single_size(b, n.input(1)), dtype_attribute(n, "convert_type"));
}

}  // namespace

// Seeds are compared as text, since one may be too large for an int64.
bool is_seeded(const Node& n) {
  const auto is_set = [&](const char* name) {
    return n.attributes.has(name) && to_string(*n.attributes.find(name)) != "0";
  };
  return is_set("global_seed") || is_set("op_seed");
}

// From IR to IR these ops are not imported, and so keep their seeds.
OpConverters random_converters() {
  return {{"Multinomial", import_multinomial, kStays}, {"RandomUniform", import_uniform, kStays}};
}

}  // namespace opfit::openvino
