#include "verify/seeding/seeds.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "ops/sizes.h"
#include "passes/edit/real_port.h"
#include "support/error.h"
#include "support/limits.h"
#include "verify/seeding/input_uses.h"
#include "verify/seeding/patterns.h"
#include "verify/seeding/seeded_sites.h"
#include "verify/seeding/sizes.h"

namespace opfit {
namespace {

using Numbers = std::vector<double>;

constexpr int64_t kMostSettings = 4;  // an input this small, beside larger ones, holds settings such as a speed

// The values from which the graph computes a size.
ValueSet sources_of_sizes(const Graph& graph) {
  ValueSet found;
  const std::vector<Node*> nodes = graph.nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    if (node->as<AsDim>() || std::ranges::any_of(node->outputs, [&](Value x) { return x && found.contains(x); })) {
      found.insert(node->inputs.begin(), node->inputs.end());
    }
  }
  return found;
}

// Makes the values of one input.
class InputMaker {
 public:
  InputMaker(const Type& type, InputUses uses, int seed, size_t place, const SeedStyle& style)
      : type_(type),
        shape_(to_ints(type.shape)),
        count_(element_count(shape_)),
        uses_(std::move(uses)),
        seed_(seed),
        style_(style),
        random_(static_cast<uint64_t>(seed) << 32 | place) {}

  Numbers values(bool sets_sizes) {
    if (count_ == 0) return {};
    if (type_.dtype == DType::boolean) return mask();
    if (uses_.length && !style_.is_cautious && !type_.is_quantized() && is_per_row()) return lengths(*uses_.length);
    if (uses_.indices) return indices(*uses_.indices);
    if (uses_.is_mask && !type_.is_quantized() && !uses_.is_hashed) return mask();
    if (is_float(type_.dtype) && uses_.is_boxes) return boxes();
    if (is_float(type_.dtype)) return spread_over(sets_sizes ? modest_range() : real_range());
    if (type_.is_quantized() || (byte_size(type_.dtype) <= 2 && count_ > 1)) return narrow_integers();
    return count_ == 1 ? Numbers{single_integer()} : wide_integers();
  }

 private:
  bool is_bold() const { return seed_ % 2 == 1 && !style_.is_cautious; }
  bool is_per_row() const { return count_ == 1 || count_ == shape_[0]; }
  double largest_integer() const { return is_float(type_.dtype) ? 1 << 24 : static_cast<double>(highest(type_.dtype)); }

  Numbers spread_over(const ValueBounds& range) {
    Numbers values = pattern(shape_, random_);
    for (double& value : values) value = range.low + value * (range.high - range.low);
    return values;
  }

  // Both ends count.
  Numbers whole_numbers(const ValueBounds& range) {
    Numbers values(count_);
    for (double& value : values) value = std::floor(random_.between(range.low, range.high + 1));
    if (count_ <= kMostSettings) return values;
    const auto plant = [&](double value) {
      values[static_cast<size_t>(random_.next() * static_cast<double>(count_))] = value;
    };
    for (size_t i = 0; is_bold() && i < std::min<size_t>(uses_.compared_to.size(), count_ / 4); ++i) {
      const double special = std::floor(uses_.compared_to[i]);
      if (special >= range.low && special <= range.high) plant(special);
    }
    plant(range.high);
    return values;
  }

  Numbers indices(ValueBounds range) {
    range.high = std::min(range.high, largest_integer());
    const double choices = range.high - range.low + 1;
    if (!uses_.scatters || choices < static_cast<double>(count_)) return whole_numbers(range);
    // One from each of `count_` equal stretches, so that they all differ, and then shuffled.
    const double stretch = std::floor(choices / static_cast<double>(count_));
    Numbers values(count_);
    for (int64_t i = 0; i < count_; ++i) {
      values[i] = range.low + std::floor((static_cast<double>(i) + random_.next()) * stretch);
      std::swap(values[i], values[static_cast<size_t>(random_.next() * static_cast<double>(i + 1))]);
    }
    return values;
  }

  // The first row is full, as in a padded batch. An only row is cut short for an odd seed.
  Numbers lengths(int64_t size) {
    const double full = std::min(
        {static_cast<double>(size), largest_integer(), uses_.indices ? uses_.indices->high : largest_integer()});
    Numbers values(count_);
    for (double& value : values) value = std::ceil(full * random_.between(0.5, 0.9));
    if (count_ > 1 || !is_bold()) values[0] = full;
    return values;
  }

  // Each row is ones with padding at its end. For an odd seed it has holes, and a second row is padded at its start.
  Numbers mask() {
    if (count_ == 1) return {is_bold() && shape_.size() < 2 ? 0.0 : 1.0};
    const int64_t width = *std::find_if(shape_.rbegin(), shape_.rend(), [](int64_t size) { return size > 1; });
    Numbers values(count_);
    for (int64_t row = 0; row < count_ / width; ++row) {
      const double filled = std::floor(static_cast<double>(width) * random_.between(0.6, 0.95));
      for (int64_t i = 0; i < width; ++i) {
        values[row * width + i] = is_bold() ? random_.next() < 0.7 : static_cast<double>(i) < filled;
      }
      const bool starts_late = is_bold() && row == 1;
      values[row * width] = !starts_late;
      if (starts_late) values[row * width + width - 1] = 1;
    }
    return values;
  }

  Numbers boxes() {
    Numbers corners = spread_over(*uses_.expected);
    for (int64_t i = 0; i < count_; ++i) {
      if (i % 4 < 2 && corners[i] > corners[i + 2]) std::swap(corners[i], corners[i + 2]);
    }
    return corners;
  }

  ValueBounds real_range() const {
    ValueBounds range{is_bold() ? -1.0 : 0.0, 1};
    const bool is_for_pixels = uses_.expected && uses_.expected->low == 0 && uses_.expected->high == 255;
    if (uses_.expected && !style_.is_cautious && (!is_for_pixels || is_picture(shape_))) range = *uses_.expected;
    if (style_.amplitude == Amplitude::bytes) range = {0, 255};
    if (style_.amplitude == Amplitude::standardized) range = {-3, 3};
    if (style_.amplitude == Amplitude::centred_bytes) range = {-128, 128};
    if (style_.amplitude == Amplitude::faint) range = {-0.05, 0.05};
    if (uses_.is_positive && range.high > 0) range.low = std::max(range.low, range.high / 10);
    return range;
  }

  // A speed near 0 or a loud speaker vector would make a voice's durations, and so its sizes, huge.
  ValueBounds modest_range() const {
    constexpr int64_t kLongestVector = 1024;
    const ValueBounds range = real_range();
    if (uses_.expected || count_ > kLongestVector) return range;
    return count_ <= kMostSettings ? ValueBounds{0.7, 1} : ValueBounds{range.low / 8, range.high / 8};
  }

  // Pixels, sound and quantized values.
  Numbers narrow_integers() {
    constexpr double kLoudSound = 8000;
    ValueBounds range{std::max<double>(static_cast<double>(lowest(type_.dtype)), -kLoudSound),
                      std::min(largest_integer() + 1, kLoudSound)};
    if (uses_.is_positive) range.low = 1;
    if (style_.amplitude == Amplitude::faint && type_.is_quantized()) {
      const auto zero = static_cast<double>(type_.quantization.zero_points[0]);
      range = {std::lerp(zero, range.low, 0.1), std::lerp(zero, range.high, 0.1)};
    }
    Numbers values = spread_over(range);
    for (double& value : values) value = std::floor(value);
    return values;
  }

  // Where the graph shows that an integer is a number, and nothing that it must stay small.
  std::optional<ValueBounds> number_range() const {
    constexpr double kVocabulary = 50000;
    if (style_.is_cautious || uses_.has_hidden_bounds || uses_.is_count) return std::nullopt;
    if (!uses_.is_hashed && (uses_.may_be_mask || uses_.useful_below == 0)) return std::nullopt;
    const double below = uses_.is_hashed ? std::max(kVocabulary, uses_.useful_below) : uses_.useful_below;
    const double high = std::min(std::floor(below) - 1, largest_integer());
    const bool may_be_negative = is_bold() && is_signed(type_.dtype) && !uses_.feeds_index;
    return ValueBounds{uses_.is_positive ? 1 : may_be_negative ? -high : 0, high};
  }

  Numbers wide_integers() {
    if (const std::optional<ValueBounds> range = number_range()) return whole_numbers(*range);
    return uses_.is_positive ? whole_numbers({1, 4}) : mask();
  }

  // A mode, such as a sample rate, takes each value that it is tested for in turn, and a flag takes both.
  double single_integer() {
    const Numbers& modes = uses_.compared_to;
    if (modes.size() == 1 && (modes[0] == 0 || modes[0] == 1)) return is_bold() ? 1 - modes[0] : modes[0];
    if (!modes.empty()) return modes[is_bold() ? (seed_ / 2 + 1) % modes.size() : 0];
    if (const std::optional<ValueBounds> range = number_range()) return whole_numbers(*range)[0];
    if (uses_.is_count && !uses_.has_hidden_bounds && !style_.is_cautious) return is_bold() ? 2 : 3;
    return 1;
  }

  Type type_;
  Ints shape_;
  int64_t count_;
  InputUses uses_;
  int seed_;
  SeedStyle style_;
  SeededRandom random_;
};

}  // namespace

std::string to_string(Amplitude amplitude) {
  return std::array{"as usual", "from 0 to 255", "from -3 to 3", "from -128 to 128", "near zero"}.at(
      static_cast<size_t>(amplitude));
}

Tensors seeded_inputs(const Graph& graph, size_t count, const Bindings& sizes, int seed, const SeedStyle& style) {
  Types types;
  int64_t largest = 0;
  for (size_t i = 0; i < count; ++i) {
    const Port& port = graph.inputs().at(i);
    const Type& type = types.emplace_back(substituted(port.value.type(), sizes));
    require(type.is_static(), "the input \"{}\" has no shape; give one with --shape, or give --data", port.name);
    require(is_computable(type.dtype), "the input \"{}\" is {}, which opfit cannot make up", port.name, type);
    largest = std::max(largest, type.count().value());
    require(largest <= limits::kTensorBytes / byte_size(DType::float64), "the input \"{}\" is {}, which is too large",
            port.name, type);
  }
  const ValueSet sets_sizes = sources_of_sizes(graph);

  Tensors inputs;
  for (size_t i = 0; i < count; ++i) {
    const Value input = graph.inputs()[i].value;
    const Type& type = types[i];
    const Ints shape = to_ints(type.shape);
    if (const std::optional<Grid> grid = grid_of_sites(input)) {
      inputs.push_back(seeded_sites(*grid, shape[0], seed));
      continue;
    }
    const bool is_setting =
        count > 1 && input.type().is_static() && type.rank() < 2 && element_count(shape) <= kMostSettings;
    SeedStyle own = style;
    if (is_setting && element_count(shape) < largest) own.amplitude = Amplitude::usual;
    InputMaker maker(type.with_encoding(encoding_of_input(input)), uses_of(graph, input, sizes), seed, i, own);
    const Numbers values = maker.values(count > 1 && input.type().is_static() && sets_sizes.contains(input));
    inputs.push_back(Tensor::of(shape, values).cast(type.dtype).with_quantization(type.quantization));
  }
  return inputs;
}

}  // namespace opfit
