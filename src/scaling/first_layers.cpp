#include <algorithm>
#include <cmath>

#include "ops/all.h"
#include "passes/edit/real_port.h"
#include "scaling/statement.h"

namespace opfit {
namespace {

constexpr size_t kMostChannels = 4;

bool all_within(const Floats& numbers, float low, float high) {
  return std::ranges::all_of(numbers, [&](float number) { return number >= low && number <= high; });
}

// The one node that reads the values of x, and not just its size.
const Node* only_reader(Value x) {
  const Node* reader = nullptr;
  for (const Node* user : x.users()) {
    if (user->as<ShapeOf>()) continue;
    if (reader) return nullptr;
    reader = user;
  }
  return reader;
}

bool keeps_pixel_values(const Node& node) {
  return node.as<Transpose>() || node.as<Reshape>() || node.as<Slice>() || node.as<Gather>() || node.as<Pad>() ||
         node.as<Resize>() || node.as<Quantize>() || node.as<Dequantize>() ||
         (node.as<Cast>() && node.output().is_float());
}

// (x - mean) / scale, for each channel.
struct Normalization {
  Floats mean = Floats(kMostChannels, 0);
  Floats scale = Floats(kMostChannels, 1);

  // Takes in a node that adds, subtracts, multiplies or divides x by a number for each channel. False for any other.
  bool absorb(const Node& node, Value x) {
    const auto* op = node.as<Binary>();
    if (!op || (node.input(0) != x && !is_commutative(op->fn))) return false;
    const std::optional<Tensor> operand = known_values(node.input(node.input(0) == x ? 1 : 0));
    if (!operand || operand->count() == 0 || (operand->count() > std::ssize(mean) && !operand->uniform())) return false;
    const Floats numbers = operand->floats();
    for (size_t c = 0; c < kMostChannels; ++c) {
      const float number = numbers[c % numbers.size()];
      if (op->fn == BinaryFn::add || op->fn == BinaryFn::sub) {
        mean[c] += (op->fn == BinaryFn::sub ? number : -number) * scale[c];
      } else if (op->fn == BinaryFn::mul || op->fn == BinaryFn::div) {
        scale[c] *= op->fn == BinaryFn::div ? number : 1 / number;
      } else {
        return false;
      }
    }
    return true;
  }
};

}  // namespace

std::optional<PictureStatement> pictures_by_normalization(const Floats& mean, const Floats& scale) {
  const bool centres_bytes = all_within(mean, 64, 192) && all_within(scale, 0.99F, 260);
  const bool divides_bytes = all_within(mean, -1, 1) && (all_within(scale, 254, 257) || all_within(scale, 127, 129));
  if (centres_bytes || divides_bytes) return PictureStatement{};
  if (all_within(mean, 0.35F, 0.55F) && all_within(scale, 1.F / 256, 1)) return PictureStatement{.scale = {255}};
  return std::nullopt;
}

std::optional<PictureStatement> pictures_by_first_layers(Value input) {
  Normalization so_far;
  for (Value x = input; const Node* node = only_reader(x); x = node->output()) {
    if (keeps_pixel_values(*node) && node->input(0) == x) continue;
    if (!so_far.absorb(*node, x)) break;
    if (auto statement = pictures_by_normalization(so_far.mean, so_far.scale)) {
      statement->origin = "the model's first layers";
      return statement;
    }
  }
  return std::nullopt;
}

std::optional<PictureStatement> pictures_by_encoding(Value input) {
  const auto [dtype, quantization] = encoding_of_input(input);
  if ((dtype != DType::uint8 && dtype != DType::int8) || quantization.scales.size() != 1) return std::nullopt;
  return PictureStatement{.mean = {static_cast<float>(quantization.zero_point() + (dtype == DType::int8 ? 128 : 0))},
                          .scale = {1 / quantization.scale()},
                          .origin = "the scale of the model's 8-bit input"};
}

}  // namespace opfit
