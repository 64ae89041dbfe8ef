#include "quantize/calibrate.h"

#include <algorithm>
#include <utility>

#include "engine/engine.h"
#include "engine/threads.h"
#include "ops/builder.h"

namespace opfit {
namespace {

constexpr int64_t kCacheVersion = 2;
constexpr size_t kComparedSamples = 8;
constexpr size_t kFewSamples = 10;
constexpr int64_t kMostChannels = 1 << 14;

// A softmax's input needs the peaks of its rows instead.
bool has_channels(Value x) {
  const bool feeds_softmax = x.only_user() && x.only_user()->as<Softmax>();
  return x.rank() > 0 && x.dim(-1).high() <= kMostChannels && x.dim(-1).is_known() && !feeds_softmax;
}

// Tells one graph from another: its ops, its shapes, and a little of each constant.
Tensor fingerprint(const Graph& graph) {
  uint64_t hash = 0xCBF29CE484222325U;
  const auto mix = [&](Bytes bytes) {
    for (const std::byte byte : bytes) hash = (hash ^ static_cast<uint64_t>(byte)) * 0x100000001B3U;
  };
  for_each_node(graph, [&](const Node& node) {
    const std::string text = to_string(node) + signature_of(node);
    mix(std::as_bytes(std::span(text)));
    for (const Value input : node.inputs) {
      if (!input || !input.is_constant()) continue;
      const Bytes bytes = input.constant().bytes();
      mix(bytes.first(std::min<size_t>(bytes.size(), 256)));
    }
  });
  return Tensor::of<uint64_t>({}, {hash});
}

// A record is: low, high, least peak, has NaN, rows, channels; the four lists by channel; the histogram.
void append_record(const Statistics& s, std::vector<double>& numbers) {
  numbers.insert(numbers.end(),
                 {s.low, s.high, s.least_peak, s.has_nan ? 1.0 : 0.0, s.rows, static_cast<double>(s.channels())});
  for (size_t c = 0; c < s.channels(); ++c) {
    numbers.insert(numbers.end(), {s.channel_low[c], s.channel_high[c], s.channel_sum[c], s.channel_squares[c]});
  }
  numbers.insert(numbers.end(), s.histogram.counts.begin(), s.histogram.counts.end());
}

Statistics take_record(std::span<const double>& numbers, Value of, const Path& file) {
  const auto next = [&] {
    if (numbers.empty()) bad_input("{} is damaged: its statistics end early", file.string());
    return std::exchange(numbers, numbers.subspan(1))[0];
  };
  const auto next_float = [&] { return static_cast<float>(next()); };
  Statistics s{next_float(), next_float(), next_float(), next() != 0, next()};
  const double channels = next();
  if (channels != 0 && (!has_channels(of) || channels != static_cast<double>(of.dim(-1).value()))) {
    bad_input("{} is damaged: its channels do not suit the model", file.string());
  }
  while (static_cast<double>(s.channels()) < channels) {
    s.channel_low.push_back(next_float());
    s.channel_high.push_back(next_float());
    s.channel_sum.push_back(next());
    s.channel_squares.push_back(next());
  }
  for (double& count : s.histogram.counts) count = next();
  return s;
}

size_t spread_index(size_t place, size_t taken, size_t count) { return place * count / taken; }

}  // namespace

bool is_activation(Value x) { return x && x.kind() == Kind::float32 && !is_weights(x); }

Values activations(const Graph& graph) {
  Values values = graph.input_values();
  for (const Node* node : graph.nodes()) values.insert(values.end(), node->outputs.begin(), node->outputs.end());
  std::erase_if(values, [](Value x) { return !is_activation(x); });
  return values;
}

Calibrator::Calibrator(const Graph& graph, CalibrationData data) : data_(std::move(data)), original_(graph.clone()) {
  if (data_.cache.empty()) return;
  is_replaying_ = std::filesystem::exists(data_.cache);
  if (!is_replaying_) {
    if (!has_samples()) bad_input("{} does not exist, and there is no data to make it from", data_.cache.string());
    cache_ = {{"version", Tensor::of_ints({kCacheVersion})}, {"graph", fingerprint(graph)}};
    return;
  }
  cache_ = read_npz(data_.cache);
  if (cached("version").ints() == Ints{1}) {
    // It differs only where a gate was equalized: its ranges are then those of a second copy of the layer.
    const auto lists_gates = [](const NamedTensor& entry) { return entry.name == "gates" && entry.tensor.count() > 0; };
    if (std::ranges::any_of(cache_, lists_gates)) {
      bad_input("{} holds ranges for gates in an older form; delete it to calibrate again", data_.cache.string());
    }
  } else if (cached("version").ints() != Ints{kCacheVersion}) {
    bad_input("{} is a range cache of a newer opfit; this one reads version {}", data_.cache.string(), kCacheVersion);
  }
  if (cached("graph") != fingerprint(graph)) {
    bad_input("{} was made for another model, target or layout; delete it to calibrate again", data_.cache.string());
  }
}

Tensor Calibrator::cached(const std::string& key) const {
  for (const NamedTensor& entry : cache_) {
    if (entry.name == key) return entry.tensor;
  }
  bad_input("{} is not a range cache for these options: it lacks \"{}\"", data_.cache.string(), key);
}

void Calibrator::save() const {
  if (!data_.cache.empty() && !is_replaying_) write_npz(data_.cache, cache_);
}

Ints Calibrator::decide(std::string_view stage, const std::function<Ints()>& choose) {
  if (is_replaying_) return cached(std::string(stage)).ints();
  Ints choice = choose();
  if (!data_.cache.empty()) cache_.push_back({std::string(stage), Tensor::of_ints(choice)});
  return choice;
}

Observations Calibrator::observe(const Graph& graph, size_t most, std::string_view stage) {
  const Values values = activations(graph);
  Observations seen;
  if (is_replaying_) {
    const Tensor records = cached(std::string(stage)).cast(Kind::float64);
    std::span<const double> numbers = records.values<double>();
    for (const Value value : values) seen[value] = take_record(numbers, value, data_.cache);
    if (!numbers.empty())
      bad_input("{} was made with other options; delete it to calibrate again", data_.cache.string());
    return seen;
  }
  for (const Value value : values) seen[value] = is_blind() ? Statistics{.low = -4, .high = 4} : Statistics{};
  if (is_blind()) return seen;

  // One sample for each core at a time, merged in order.
  const size_t total = std::min(most, data_.count);
  engine::ThreadPool pool(0);
  const Engine engine(graph, {.threads = total > 1 ? 1 : 0});
  for (size_t first = 0; first < total; first += pool.size()) {
    std::vector<Observations> parts(std::min<size_t>(pool.size(), total - first));
    pool.for_each(std::ssize(parts), 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        engine.run(data_.sample(spread_index(first + i, total, data_.count)), [&](Value value, const Tensor& tensor) {
          if (seen.contains(value)) parts[i][value].add(tensor, has_channels(value));
        });
      }
    });
    for (const Observations& part : parts) {
      for (const auto& [value, statistics] : part) seen.at(value).merge(statistics);
    }
    if (data_.progress) data_.progress(stage, first + parts.size(), total);
  }

  // Minus infinity around a max pool's input only has to lose, which the lowest stored value does too.
  for (const Node* node : graph.nodes()) {
    const auto* pad = node->as<Pad>();
    if (!pad || pad->value != -kInfinity || !seen.contains(node->input(0)) || !seen.contains(node->output())) continue;
    const Node* user = node->output().only_user();
    const Pool* reader = user ? user->as<Pool>() : nullptr;
    if (reader && reader->fn == PoolFn::max) seen.at(node->output()) = seen.at(node->input(0));
  }

  if (!data_.cache.empty()) {
    std::vector<double> numbers;
    for (const Value value : values) append_record(seen.at(value), numbers);
    cache_.push_back({std::string(stage), Tensor::of({std::ssize(numbers)}, numbers)});
  }
  return seen;
}

std::vector<Noise> Calibrator::compare(const Graph& graph, size_t most) const {
  const size_t available = std::min(kComparedSamples, data_.count);
  const size_t total = std::min(most, available);
  const auto sample = [&](size_t place) { return data_.sample(spread_index(place, available, data_.count)); };
  if (expected_.size() < total) {
    const Engine engine(original_);
    while (expected_.size() < total) expected_.push_back(engine.run(sample(expected_.size())));
  }
  std::vector<Noise> noise(original_.outputs().size());
  const Engine engine(graph);
  for (size_t place = 0; place < total; ++place) {
    const Tensors got = engine.run(sample(place));
    for (size_t i = 0; i < noise.size(); ++i) noise[i].add(expected_[place][i], got.at(i));
  }
  return noise;
}

void Calibrator::check_data(const Graph& graph, const Observations& seen, Strings& warnings) const {
  if (has_samples() && data_.count < kFewSamples) {
    warnings.push_back(fmt::format("Only {} calibration sample{}: ranges will be too narrow. Use 100 or so.",
                                   data_.count, data_.count == 1 ? "" : "s"));
  }
  for (const Port& port : graph.inputs()) {
    const auto found = seen.find(port.value);
    if (found == seen.end() || found->second.rows == 0) continue;
    if (!found->second.is_finite()) {
      warnings.push_back(
          fmt::format("The calibration data for \"{}\" holds NaN or infinity, so the layers that it reaches "
                      "cannot be quantized.",
                      port.name));
    } else if (found->second.low == found->second.high) {
      warnings.push_back(
          fmt::format("The calibration data for \"{}\" is constant: every value is {}.", port.name, found->second.low));
    }
  }
}

}  // namespace opfit
