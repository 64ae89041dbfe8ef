#include "quantize/range_cache.h"

#include <algorithm>
#include <utility>

#include "quantize/calibrate.h"

namespace opfit {
namespace {

constexpr int64_t kOldestVersion = 2;
constexpr int64_t kVersion = 3;  // which added "weights", "scheme", "data" and "preparation"

// 64-bit FNV-1a, which is the same on every machine.
class Digest {
 public:
  void add(Bytes bytes) {
    for (const std::byte byte : bytes) hash_ = (hash_ ^ static_cast<uint64_t>(byte)) * 0x100000001B3U;
  }
  void add(std::string_view text) { add(std::as_bytes(std::span(text))); }
  Tensor tensor() const { return Tensor::of<uint64_t>({}, {hash_}); }

 private:
  uint64_t hash_ = 0xCBF29CE484222325U;
};

// Hashes the ops, the shapes, and the first `most_bytes` of each constant.
Tensor digest_of(const Graph& graph, size_t most_bytes) {
  Digest digest;
  for_each_node(graph, [&](const Node& node) {
    digest.add(to_string(node) + signature_of(node));
    for (const Value input : node.inputs) {
      if (!input || !input.is_constant()) continue;
      const Bytes bytes = input.constant().bytes();
      digest.add(bytes.first(std::min(bytes.size(), most_bytes)));
    }
  });
  return digest.tensor();
}

// Hashes the samples as the model gets them, so the hash depends on their preparation but not on their files' paths.
Tensor digest_of(const CalibrationData& data) {
  Digest digest;
  for (size_t index = 0; index < data.count; ++index) {
    for (const Tensor& tensor : data.sample(index)) {
      digest.add(std::as_bytes(std::span(tensor.shape())));
      digest.add(tensor.bytes());
    }
  }
  return digest.tensor();
}

// Equalization depends on these, and the ranges are those of the equalized graph.
Tensor digest_of(const Scheme& s) {
  Digest digest;
  digest.add(fmt::format("{} {} {} {} {} {} {} {}", static_cast<int>(s.coverage), s.width, s.byte_dtype,
                         s.per_channel_conv, s.per_channel_dense, s.int16_allowed, s.float_allowed, s.refine));
  return digest.tensor();
}

// The entries that identify the model and the data that the ranges come from.
NamedTensors origin_of(const Graph& graph, const Scheme& scheme, const CalibrationData& data) {
  const Bytes steps = std::as_bytes(std::span(data.preparation));
  return {{"graph", digest_of(graph, 256)},
          {"weights", digest_of(graph, SIZE_MAX)},
          {"scheme", digest_of(scheme)},
          {"data", digest_of(data)},
          {"preparation", Tensor::copy_of(DType::uint8, {std::ssize(steps)}, steps)}};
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

Statistics take_record(std::span<const double>& numbers, Value of, const std::string& file) {
  const auto next = [&] {
    if (numbers.empty()) bad_input("{} is damaged: its statistics end early", file);
    return std::exchange(numbers, numbers.subspan(1))[0];
  };
  const auto next_float = [&] { return static_cast<float>(next()); };
  Statistics s{next_float(), next_float(), next_float(), next() != 0, next()};
  const double channels = next();
  if (channels != 0 && (!has_channels(of) || channels != static_cast<double>(of.dim(-1).value()))) {
    bad_input("{} is damaged: its channels do not suit the model", file);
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

}  // namespace

RangeCache::RangeCache(const Graph& graph, const Scheme& scheme, const CalibrationData& data) : store_(data.cache) {
  if (!store_) return;
  std::optional<NamedTensors> stored = store_->load();
  if (!stored && data.count == 0) bad_input("{} does not exist, and there is no data to make it from", store_->name);
  NamedTensors origin = origin_of(graph, scheme, data);
  if (stored) {
    entries_ = std::move(*stored);
    const std::optional<std::string> reason = mismatch(origin, data);
    is_read_ = !reason;
    if (reason && data.count == 0) bad_input("{} {}; add --calibrate to make it again", store_->name, *reason);
    if (data.note) {
      data.note(reason ? fmt::format("{} {}, so it was made again", store_->name, *reason)
                       : fmt::format("the ranges are from {}", store_->name));
    }
    if (is_read_) return;
  }
  entries_ = std::move(origin);
  entries_.push_back({"version", Tensor::of_ints({kVersion})});
}

// Why the cache that was read does not match this model or data; nullopt if it does.
std::optional<std::string> RangeCache::mismatch(const NamedTensors& origin, const CalibrationData& data) const {
  const Ints version = entry("version").ints();
  if (version.size() != 1 || version[0] < kOldestVersion) {
    bad_input("{} is a range cache of an unknown version; delete it to calibrate again", store_->name);
  }
  if (version[0] > kVersion) {
    bad_input("{} is a range cache of a newer opfit; this one reads up to version {}", store_->name, kVersion);
  }
  entry("graph");  // throws, so that a file which is not a range cache is never overwritten

  const auto differs = [&](std::string_view key) {
    const Tensor* stored = find(key);
    return stored && *stored != std::ranges::find(origin, key, &NamedTensor::name)->tensor;
  };
  if (differs("graph") || differs("weights")) return "was made for another model, target or layout";
  if (differs("scheme")) return "was made for another target, or with another --quantize or --plain-ranges";
  if (data.count > 0 && !find("data")) return "does not say which data it was made from";
  if (data.count > 0 && differs("data")) return "was made from other data, or with another --prepare";
  if (data.count == 0 && !data.preparation.empty() && differs("preparation")) {
    const Bytes steps = entry("preparation").bytes();
    const std::string_view text(reinterpret_cast<const char*>(steps.data()), steps.size());
    if (!text.empty()) return fmt::format("was made with --prepare {}", text);
  }
  return std::nullopt;
}

const Tensor* RangeCache::find(std::string_view key) const {
  const auto found = std::ranges::find(entries_, key, &NamedTensor::name);
  return found == entries_.end() ? nullptr : &found->tensor;
}

const Tensor& RangeCache::entry(std::string_view key) const {
  if (const Tensor* found = find(key)) return *found;
  bad_input("{} is not a range cache for these options: it lacks \"{}\"", store_->name, key);
}

Observations RangeCache::observations(std::string_view stage, const Values& values) const {
  const Tensor records = entry(stage).cast(DType::float64);
  std::span<const double> numbers = records.values<double>();
  Observations seen;
  for (const Value value : values) seen[value] = take_record(numbers, value, store_->name);
  if (!numbers.empty()) bad_input("{} was made with other options; delete it to calibrate again", store_->name);
  return seen;
}

Ints RangeCache::choice(std::string_view stage) const {
  const Tensor* found = find(stage);
  return found ? found->ints() : Ints{};
}

Tensor RangeCache::tensor(std::string_view key, const Type& type) const {
  const Tensor* found = find(key);
  if (found && found->type() != type) bad_input("{} is damaged: \"{}\" does not suit the model", store_->name, key);
  return found ? *found : Tensor();
}

void RangeCache::keep_observations(std::string_view stage, const Values& values, const Observations& seen) {
  if (!is_written()) return;
  std::vector<double> numbers;
  for (const Value value : values) append_record(seen.at(value), numbers);
  entries_.push_back({std::string(stage), Tensor::of({std::ssize(numbers)}, numbers)});
}

void RangeCache::keep(std::string_view key, const Tensor& tensor) {
  if (is_written()) entries_.push_back({std::string(key), tensor});
}

void RangeCache::save() const {
  if (is_written()) store_->save(entries_);
}

}  // namespace opfit
