#include "formats/tensorflow/import/families.h"

#include <map>

namespace opfit::tensorflow::importing {
namespace {

const std::map<std::string_view, CheckedConverter>& converters_by_op() {
  static const auto all = [] {
    std::map<std::string_view, CheckedConverter> by_op;
    for (const auto family :
         {audio_converters, complex_converters, detection_converters, elementwise_converters, image_converters,
          indexing_converters, linear_converters, movement_converters, normalization_converters,
          quantization_converters, recurrent_converters, reduction_converters, window_converters}) {
      for (const CheckedConverter& converter : family()) by_op.emplace(converter.op, converter);
    }
    return by_op;
  }();
  return all;
}

Outcome import_ordinary(Builder& b, const Node& n) {
  const CheckedConverter& converter = converters_by_op().at(n.type);
  return handles_complex(n) ? import_on_complex(b, n, converter) : converter.import_ops(b, n);
}

}  // namespace

CheckedConverters ordinary_ops() {
  CheckedConverters all;
  for (const auto& [op, converter] : converters_by_op()) all.push_back({op, import_ordinary, converter.attributes});
  return all;
}

bool is_ordinary(const Node& n) { return converters_by_op().contains(n.type); }

DType type_attribute(const Node& n, std::string_view name, DType fallback) {
  if (fallback != DType::unknown && !n.attributes.has(name)) return fallback;
  const DType dtype = dtype_named(n.attributes.text(name)).value_or(DType::unknown);
  require(is_computable(dtype), "its {} is {}, which is not supported", name, n.attributes.text(name));
  return dtype;
}

PadMode mirror_mode(const Node& n) {
  const std::string mode = n.attributes.text("mode");
  require(mode == "REFLECT" || mode == "SYMMETRIC", "the mode {} is not supported", mode);
  return mode == "REFLECT" ? PadMode::reflect : PadMode::symmetric;
}

bool is_channels_last(const Node& n) {
  const std::string format = n.attributes.text("data_format", "NHWC");
  if (format == "NHWC" || format == "NDHWC" || format == "CHANNELS_LAST") return true;
  require(format == "NCHW" || format == "NCDHW" || format == "CHANNELS_FIRST", "the data_format {} is not supported",
          format);
  return false;
}

}  // namespace opfit::tensorflow::importing
