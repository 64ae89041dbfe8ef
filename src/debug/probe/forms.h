#pragma once

#include "formats/common/lower.h"
#include "formats/common/probe_support.h"

// The one-op models that a probe tries, and the settings that it varies in each.
namespace opfit::probing {

struct Settings {
  DType dtype = DType::int8;  // 8 and 16 bits are quantized
  int dynamic_axis = -1;
  int64_t rank = 4;
  int64_t batch = 1;
  int64_t height = 2;
  int64_t width = 2;
  int64_t depth = 4;
  int64_t kernel_h = 3;
  int64_t kernel_w = 3;
  int64_t stride_h = 1;
  int64_t stride_w = 1;
  int64_t dilation_h = 1;
  int64_t dilation_w = 1;
  int64_t multiplier = 1;
  int64_t resized = 8;  // what a resize makes of 4 cells
};

bool is_quantized_dtype(DType dtype);

// A setting whose limit the probe looks for.
struct ProbedSetting {
  // Where a profile sees the setting, such as "input.rank". Formats differ, so there may be several, separated by
  // commas. Those that a layer lacks are skipped.
  std::string_view keys;
  int64_t Settings::* setting;
  int64_t most = 0;  // the limit is found by bisection, up to this value
  Ints choices;      // if not empty, each of these is tried instead
};

// Builds one model.
class SampleBuilder : public Lowering {
 public:
  SampleBuilder(const Format& format, const LowerOptions& options, const Settings& given)
      : Lowering(format, options), set(given) {}

  Encoding encoding() const;
  Encoding between(double low, double high) const;  // one that covers exactly that range, if the dtype is quantized
  Value tensor();                                   // a new input, [batch, height, width, depth] cut or grown to rank
  Value tensor(const Shape& shape) { return input(Type{.shape = shape}.with_encoding(encoding()), next_name()); }
  Value plain(DType dtype, const Shape& shape) { return input({dtype, shape}, next_name()); }
  Value image(int64_t height, int64_t width);  // in the format's layout
  Value weights(const Shape& shape, bool per_channel = false);
  Values with_bias(Value x, Value weights);  // a layer's inputs, with a bias if the format takes one

  const Settings set;

 private:
  std::string next_name() { return fmt::format("x{}", inputs_++); }
  int inputs_ = 0;
};

// One way to use an op, such as a padded depthwise convolution.
struct Form {
  std::function<Values(SampleBuilder&)> make;
  // The profile keys that tell this form from the op's others. One that ends in + stands for its value and all above.
  std::string_view marks;
  std::vector<ProbedSetting> probed_settings;
  bool is_representative = false;     // a limit that all representative forms share is assumed for every op
  std::string_view quantization_key;  // the entry of the profile's `quantization` that is false if this form is refused
};

std::vector<Form> all_forms(const Format& format);
void add_native_forms(std::vector<Form>& forms, const Format& format);  // those of ProbeSupport::native_ops
std::vector<ProbedSetting> shared_settings();                           // those that any op has

}  // namespace opfit::probing
