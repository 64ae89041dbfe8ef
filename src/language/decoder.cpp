#include "language/decoder.h"

#include <algorithm>
#include <cmath>

namespace opfit {
namespace {

float largest_change(const Tensor& a, const Tensor& b, int64_t row) {
  const int64_t width = a.shape()[1];
  float largest = 0;
  for (int64_t i = row * width; i < (row + 1) * width; ++i)
    largest = std::max(largest, std::abs(a.values<float>()[i] - b.values<float>()[i]));
  return largest;
}

}  // namespace

Decoder::Decoder(EntryPoint decode, std::optional<EntryPoint> prefill)
    : decode_(std::move(decode)), prefill_(std::move(prefill)) {}

void Decoder::start(NamedTensors context) {
  if (interface().holds_state() && !text_.empty()) decode_.session->reset();
  context_ = std::move(context);
  text_.clear();
  caches_.clear();
}

int64_t Decoder::room() const { return interface().longest_text() - std::ssize(text_); }

Tensors Decoder::inputs_for(std::span<const int64_t> tokens) const {
  return interface().inputs_for({tokens, std::ssize(text_), caches_, context_});
}

Tensor Decoder::call(const EntryPoint& entry, const TextInterface::Call& call) {
  const Tensors outputs = entry.session->run(entry.interface.inputs_for(call));
  caches_ = entry.interface.caches_after(call, outputs);
  further_outputs_ = entry.interface.further_outputs_of(outputs);
  return entry.interface.logits_of(call, outputs);
}

Tensor Decoder::read_without_caches(std::span<const int64_t> tokens) {
  text_.insert(text_.end(), tokens.begin(), tokens.end());
  return last_rows(call(decode_, {.tokens = text_, .context = context_}), std::ssize(tokens));
}

Tensor Decoder::read(std::span<const int64_t> tokens) {
  require(std::ssize(tokens) <= room(), "the model has room for {} more tokens, and not for {}", room(), tokens.size());
  if (!interface().has_caches()) return read_without_caches(tokens);
  Floats logits;
  const int64_t vocabulary = interface().ports().vocabulary;
  while (!tokens.empty()) {
    const int64_t past = std::ssize(text_);
    const bool prefills = prefill_ && tokens.size() > 1 &&
                          past + prefill_->interface.width().value_or(0) <= prefill_->interface.capacity();
    const EntryPoint& entry = prefills ? *prefill_ : decode_;
    const auto part = tokens.first(std::min<size_t>(tokens.size(), entry.interface.width().value_or(INT64_MAX)));
    text_.insert(text_.end(), part.begin(), part.end());
    const Tensor rows = call(entry, {part, past, caches_, context_});
    logits.insert(logits.end(), rows.values<float>().begin(), rows.values<float>().end());
    tokens = tokens.subspan(part.size());
  }
  return Tensor::of({std::ssize(logits) / vocabulary, vocabulary}, logits);
}

bool is_causal(Decoder& decoder, const NamedTensors& context) {
  constexpr float kRounding = 1e-3F;
  const TextInterface& interface = decoder.interface();
  if (interface.has_caches()) return true;
  if (interface.capacity() < 3) return false;
  const auto logits_for = [&](int64_t first, int64_t last) {
    const int64_t middle = interface.ports().vocabulary / 2;
    decoder.start(context);
    return decoder.read(Ints{middle + first, middle, middle + last});
  };
  const Tensor plain = logits_for(1, 1);
  const int64_t last = plain.shape()[0] - 1;
  const Tensor other_end = logits_for(1, 2);
  const float rounding = kRounding * largest_change(plain, other_end, last);
  if (last > 0 && largest_change(plain, other_end, 0) > rounding) return false;
  return largest_change(plain, logits_for(2, 1), last) > rounding;
}

Tensor last_rows(const Tensor& matrix, int64_t count) {
  const int64_t rows = matrix.shape().at(0);
  const int64_t width = matrix.shape().at(1);
  return count >= rows ? matrix : matrix.strided({count, width}, {width, 1}, (rows - count) * width);
}

}  // namespace opfit
