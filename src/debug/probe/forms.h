#pragma once

#include "formats/common/lower.h"

// The one-op models that a probe tries, and what can be turned up in each.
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

// A key is a path in a profile's words, such as "input.rank". Lists of keys cover the three formats: what a layer
// lacks is passed over.
struct ProbedSetting {
  std::string_view keys;
  int64_t Settings::* setting;
  int64_t most = 0;  // bisected up to this; the key must give the setting back
  Ints choices;      // or else each of these is tried, and the keys say what came of it
};

// Builds one model.
class SampleBuilder : public Lowering {
 public:
  SampleBuilder(const Format& format, const LowerOptions& options, const Settings& given)
      : Lowering(format, options), set(given) {}

  Encoding encoding() const;
  Encoding between(double low, double high) const;  // the one that TFLite fixes for results in that range
  Value tensor();                                   // a new input, [batch, height, width, depth] cut or grown to rank
  Value tensor(const Shape& shape) { return input(Type{.shape = shape}.with_encoding(encoding()), next_name()); }
  Value plain(DType dtype, const Shape& shape) { return input({dtype, shape}, next_name()); }
  Value image(int64_t height, int64_t width);  // in the format's layout
  Value weights(const Shape& shape, bool per_channel = false);
  Values with_bias(Value x, Value weights);  // a layer's inputs; IR's layers take no bias

  const Settings set;

 private:
  std::string next_name() { return fmt::format("x{}", inputs_++); }
  int inputs_ = 0;
};

struct Form {
  std::function<Values(SampleBuilder&)> make;
  std::string_view marks;  // keys that tell it from the op's other forms; one that ends in + holds from its value up
  std::vector<ProbedSetting> probed_settings;
  bool is_witness = false;  // what all witnesses agree on is taken to hold for every op
  std::string_view need;    // the entry of `quantization` that is false if this form is refused
};

std::vector<Form> all_forms();
void add_native_forms(std::vector<Form>& forms);  // ops that files have, but that opfit spells in other ways
std::vector<ProbedSetting> shared_settings();     // those that any op has

}  // namespace opfit::probing
