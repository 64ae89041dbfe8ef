#include "quantize/calibrate.h"

#include <algorithm>
#include <utility>

#include "engine/engine.h"
#include "engine/threads.h"
#include "ops/all.h"
#include "ops/builder.h"
#include "ops/random.h"
#include "quantize/summary.h"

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

// Whether x is the power under a normalization's root, perhaps but for an epsilon. Its least values matter, too.
bool reaches_root(Value x, int steps = 2) {
  return steps > 0 && std::ranges::any_of(x.users(), [&](const Node* user) {
           if (const auto* op = user->as<Unary>()) return op->fn == UnaryFn::rsqrt;
           return (user->as<Binary>() || user->as<Clip>()) && reaches_root(user->output(), steps - 1);
         });
}

// One run of samples through a graph. Each core takes a sample at a time, and what they find is added in the samples'
// order, so the result does not depend on the cores.
class Pass {
 public:
  Pass(const Graph& graph, const Values& values, LayerMoments* moments, size_t samples)
      : samples_(samples),
        batch_(std::clamp<size_t>(samples / kLongestBatch, 1, kLongestBatch)),
        engine_(graph, {.threads = samples > 1 ? 1 : 0, .approximate = samples >= kWorthApproximating}) {
    const int64_t sample_size =
        std::clamp(kHistogramSample / static_cast<int64_t>(samples), kLeastHistogramSample, kMostHistogramSample);
    for (const Value x : values) {
      place_of_[x] = watched_.size();
      Watched& watched =
          watched_.emplace_back(Watched{x, has_channels(x), reaches_root(x) ? Summary::kEveryValue : sample_size});
      for (const Node* user : x.users()) {
        if (!moments || !moments->contains(user)) continue;
        watched.readers.push_back({&moments->at(user), rows_per_sample(*user, samples)});
      }
    }
  }

  // Runs a round of the samples from `first` on, and returns how many.
  size_t run_round(size_t first, const std::function<Tensors(size_t)>& sample, Observations& seen) {
    const size_t cores = pool_.size();
    const size_t count = std::min((std::min(batch_, kLongestRound) + cores - 1) / cores * cores, samples_ - first);
    std::vector<std::vector<Finding>> found(count, std::vector<Finding>(watched_.size()));
    pool_.for_each(std::ssize(found), 1, [&](int64_t i, int64_t) {
      seed_noise(first + i);
      engine_.run(sample(first + i), [&](Value x, const Tensor& tensor) {
        if (const auto place = place_of_.find(x); place != place_of_.end())
          found[i][place->second] = look_at(tensor, watched_[place->second], first + i);
      });
    });
    pool_.for_each(std::ssize(watched_), 1, [&](int64_t place, int64_t) {
      Watched& watched = watched_[place];
      for (size_t i = 0; i < count; ++i)
        add(std::move(found[i][place]), watched, seen.at(watched.value), first + i + 1 == samples_);
    });
    return count;
  }

 private:
  static constexpr size_t kLongestBatch = 16;  // of the samples whose rows are added to the moments at once
  static constexpr size_t kLongestRound = 8;   // unless there are more cores
  static constexpr size_t kWorthApproximating = 16;
  static constexpr int64_t kHistogramSample = 1 << 17;    // values of one activation, over all samples
  static constexpr int64_t kLeastHistogramSample = 1024;  // these two in one
  static constexpr int64_t kMostHistogramSample = 1 << 14;

  struct Reader {
    InputMoments* moments;
    int64_t rows_per_sample;
    std::vector<Floats> waiting;
  };

  struct Watched {
    Value value;
    bool by_channel;
    int64_t sample_size;
    std::vector<Reader> readers;
  };

  struct Finding {
    Summary summary;
    std::vector<Floats> rows;  // for each reader
  };

  static Finding look_at(const Tensor& tensor, const Watched& watched, size_t seed) {
    Finding finding{Summary(tensor, watched.by_channel, watched.sample_size, seed)};
    for (const Reader& reader : watched.readers)
      finding.rows.push_back(reader.moments->rows_of(tensor, reader.rows_per_sample, seed));
    return finding;
  }

  void add(Finding finding, Watched& watched, Statistics& statistics, bool is_last) const {
    finding.summary.add_to(statistics);
    for (size_t i = 0; i < finding.rows.size(); ++i) {
      Reader& reader = watched.readers[i];
      reader.waiting.push_back(std::move(finding.rows[i]));
      if (is_last || reader.waiting.size() == batch_) reader.moments->add(std::exchange(reader.waiting, {}));
    }
  }

  size_t samples_, batch_;
  Engine engine_;
  engine::ThreadPool pool_{0};
  std::vector<Watched> watched_;
  ValueMap<size_t> place_of_;
};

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

  const size_t total = std::min(most, data_.count);
  const auto sample = [&](size_t place) { return data_.sample(spread_index(place, total, data_.count)); };
  Pass pass(graph, values, moments, total);
  for (size_t done = 0; done < total;) {
    done += pass.run_round(done, sample, seen);
    if (data_.progress) data_.progress(stage, done, total);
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
  engine::ThreadPool pool(0);
  // A sample on each core is quicker than all cores on each sample, if there are enough.
  const auto run = [&](const Graph& each, size_t first) {
    std::vector<Tensors> outputs(total - first);
    const bool has_enough = std::ssize(outputs) >= pool.size();
    const Engine engine(each, {.threads = has_enough ? 1 : 0});
    pool.for_each(std::ssize(outputs), has_enough ? 1 : pool.size(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        seed_noise(first + i);  // random ops then draw the same numbers in both graphs
        outputs[i] = engine.run(data_.sample(spread_index(first + i, available, data_.count)));
      }
    });
    return outputs;
  };
  if (expected_.size() < total) std::ranges::move(run(original_, expected_.size()), std::back_inserter(expected_));
  std::vector<Noise> noise(original_.outputs().size());
  const std::vector<Tensors> got = run(graph, 0);
  for (size_t place = 0; place < total; ++place) {
    for (size_t i = 0; i < noise.size(); ++i) noise[i].add(expected_[place][i], got[place].at(i));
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
