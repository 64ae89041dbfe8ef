#include "quantize/calibrate.h"

#include <algorithm>
#include <utility>

#include "engine/engine.h"
#include "engine/threads.h"
#include "ops/builder.h"
#include "ops/random.h"

namespace opfit {
namespace {

constexpr size_t kComparedSamples = 8;
constexpr size_t kFewSamples = 10;
constexpr int64_t kMostChannels = 1 << 14;

size_t spread_index(size_t place, size_t taken, size_t count) { return place * count / taken; }

// How many rows of a layer's input each sample adds to its moments. The short rows of a depthwise layer need few.
int64_t rows_per_sample(const Node& layer, size_t samples) {
  constexpr int64_t kMostRows = 1536;
  constexpr int64_t kRowsPerInput = 16;
  const int64_t length = layer.input(1).constant().count() / layer.output().dim(-1).value();
  return 1 + std::min(kMostRows, kRowsPerInput * length) / static_cast<int64_t>(samples);
}

}  // namespace

bool is_activation(Value x) { return x && x.dtype() == DType::float32 && !is_weights(x); }

// A softmax's input gets no per-channel statistics, since its range is chosen from the maxima of its rows.
bool has_channels(Value x) {
  const bool feeds_softmax = x.only_user() && x.only_user()->as<Softmax>();
  return x.rank() > 0 && x.dim(-1).high() <= kMostChannels && x.dim(-1).is_known() && !feeds_softmax;
}

Values activations(const Graph& graph) {
  Values values = graph.input_values();
  for (const Node* node : graph.nodes()) values.insert(values.end(), node->outputs.begin(), node->outputs.end());
  std::erase_if(values, [](Value x) { return !is_activation(x); });
  return values;
}

Calibrator::Calibrator(const Graph& graph, const Scheme& scheme, CalibrationData data)
    : data_(std::move(data)), original_(graph.clone()), cache_(graph, scheme, data_) {}

Ints Calibrator::decide(std::string_view stage, const std::function<Ints()>& choose) {
  if (cache_.is_read()) return cache_.choice(stage);
  Ints choice = choose();
  cache_.keep(stage, Tensor::of_ints(choice));
  return choice;
}

Tensor Calibrator::recall(std::string_view key, const Type& type, const std::function<Tensor()>& compute) {
  if (cache_.is_read()) return cache_.tensor(key, type);
  Tensor computed = compute();
  cache_.keep(key, computed);
  return computed;
}

Observations Calibrator::observe(const Graph& graph, size_t most, std::string_view stage, LayerMoments* moments) {
  const Values values = activations(graph);
  if (cache_.is_read()) return cache_.observations(stage, values);
  Observations seen;
  for (const Value value : values) seen[value] = is_blind() ? Statistics{.low = -4, .high = 4} : Statistics{};
  if (is_blind()) return seen;

  // Runs one sample on each core at a time, and merges their statistics in sample order.
  const size_t total = std::min(most, data_.count);
  engine::ThreadPool pool(0);
  const Engine engine(graph, {.threads = total > 1 ? 1 : 0});
  for (size_t first = 0; first < total; first += pool.size()) {
    std::vector<Observations> parts(std::min<size_t>(pool.size(), total - first));
    std::vector<std::unordered_map<const Node*, Floats>> rows(parts.size());
    pool.for_each(std::ssize(parts), 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        seed_noise(first + i);
        engine.run(data_.sample(spread_index(first + i, total, data_.count)), [&](Value value, const Tensor& tensor) {
          if (seen.contains(value)) parts[i][value].add(tensor, has_channels(value));
          for (const Node* user : value.users()) {
            if (!moments || !moments->contains(user)) continue;
            rows[i][user] = moments->at(user).rows_of(tensor, rows_per_sample(*user, total), first + i);
          }
        });
      }
    });
    for (const Observations& part : parts) {
      for (const auto& [value, statistics] : part) seen.at(value).merge(statistics);
    }
    for (const auto& part : rows) {
      for (const auto& [layer, values] : part) moments->at(layer).add(values);
    }
    if (data_.progress) data_.progress(stage, first + parts.size(), total);
  }

  // Padding of minus infinity before a max pool only has to lose the maximum, as the lowest stored value does too. So
  // it need not widen the range.
  for (const Node* node : graph.nodes()) {
    const auto* pad = node->as<Pad>();
    if (!pad || pad->value != -kInfinity || !seen.contains(node->input(0)) || !seen.contains(node->output())) continue;
    const Node* user = node->output().only_user();
    const Pool* reader = user ? user->as<Pool>() : nullptr;
    if (reader && reader->fn == PoolFn::max) seen.at(node->output()) = seen.at(node->input(0));
  }

  cache_.keep_observations(stage, values, seen);
  return seen;
}

std::vector<Noise> Calibrator::compare(const Graph& graph, size_t most) const {
  const size_t available = std::min(kComparedSamples, data_.count);
  const size_t total = std::min(most, available);
  const auto run = [&](const Engine& engine, size_t place) {
    seed_noise(place);  // random ops then draw the same numbers in both graphs
    return engine.run(data_.sample(spread_index(place, available, data_.count)));
  };
  if (expected_.size() < total) {
    const Engine engine(original_);
    while (expected_.size() < total) expected_.push_back(run(engine, expected_.size()));
  }
  std::vector<Noise> noise(original_.outputs().size());
  const Engine engine(graph);
  for (size_t place = 0; place < total; ++place) {
    const Tensors got = run(engine, place);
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
      bad_input("the calibration data for \"{}\" holds NaN or infinity, and no range covers that", port.name);
    }
    if (found->second.low == found->second.high) {
      warnings.push_back(
          fmt::format("The calibration data for \"{}\" is constant: every value is {}.", port.name, found->second.low));
    }
  }
}

}  // namespace opfit
