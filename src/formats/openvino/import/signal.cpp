#include "formats/common/fourier.h"
#include "formats/openvino/import/converters.h"

namespace opfit::openvino {
namespace {

// One 1-D transform for each axis that the layer names, in that order. The last axis of `x` holds the real and
// imaginary parts.
std::vector<Fourier> passes_of(const Node& n, Value x, bool inverse) {
  const Ints axes = resolve_axes(fixed_ints(n.input(1)), x.rank() - 1);
  const Shape lengths = n.optional_input(2) ? known_dims(n.input(2)).value_or(Shape()) : Shape(axes.size(), -1);
  require(!lengths.empty() || axes.empty(), "its signal sizes must be constants, or come from shapes");
  require(!axes.empty() && lengths.size() == axes.size(), "it has {} sizes for {} axes", lengths.size(), axes.size());
  std::vector<Fourier> passes;
  for (size_t i = 0; i < axes.size(); ++i) {
    passes.push_back(
        {static_cast<int>(axes[i]), lengths[i] == -1 ? std::nullopt : std::optional<Dim>(lengths[i]), inverse});
  }
  return passes;
}

Value transformed(Builder& b, Value x, const std::vector<Fourier>& passes) {
  for (const Fourier& pass : passes) x = fourier_transform(b, x, pass);
  return x;
}

template <bool kInverse>
Outcome import_dft(Builder& b, const Node& n) {
  return transformed(b, n.input(0), passes_of(n, n.input(0), kInverse));
}

// In RDFT and IRDFT, the spectrum is one-sided along the last axis that is named.
Outcome import_real_dft(Builder& b, const Node& n) {
  const Value x = b.unsqueeze(n.input(0), {-1});
  std::vector<Fourier> passes = passes_of(n, x, false);
  passes.back().onesided = true;
  return transformed(b, x, {passes.rbegin(), passes.rend()});
}

Outcome import_inverse_real_dft(Builder& b, const Node& n) {
  std::vector<Fourier> passes = passes_of(n, n.input(0), true);
  passes.back().onesided = true;
  return b.squeeze(transformed(b, n.input(0), passes), {-1});
}

Outcome import_stft(Builder& b, const Node& n) {
  const Value signal = n.input(0);
  require_rank(signal, 1, 2);
  const int64_t length = fixed_int(n.input(2));
  const Dim spare = length - n.input(1).dim(0);
  const Value window = b.pad(n.input(1), {floor_div(spare, 2)}, {ceil_div(spare, 2)});
  Value y =
      short_time_transform(b, b.unsqueeze(b.with_rank(signal, 2), {-1}), window, length, fixed_int(n.input(3)), true);
  if (n.attributes.flag("transpose_frames")) y = b.transpose(y, {0, 2, 1, 3});
  return signal.rank() == 1 ? b.squeeze(y, {0}) : y;
}

}  // namespace

OpConverters signal_converters() {
  return {{"DFT", import_dft<false>, kStays},
          {"IDFT", import_dft<true>, kStays},
          {"IRDFT", import_inverse_real_dft, kStays},
          {"RDFT", import_real_dft, kStays},
          {"STFT", import_stft, kStays}};
}

}  // namespace opfit::openvino
