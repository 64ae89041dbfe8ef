#include "verify/predictions.h"

#include <algorithm>
#include <cmath>

namespace opfit {
namespace {

double log_sum_exp(std::span<const float> logits) {
  const double highest = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - highest);
  return highest + std::log(sum);
}

// Adds one position to the sums, and returns whether the top token is the same.
bool add_position(std::span<const float> expected, std::span<const float> got, Divergence& sums) {
  const double expected_total = log_sum_exp(expected);
  const double got_total = log_sum_exp(got);
  for (size_t i = 0; i < expected.size(); ++i) {
    const double log_share = expected[i] - expected_total;
    const double share = std::exp(log_share);
    if (share == 0) continue;
    sums.kl += share * (log_share - (got[i] - got_total));
    sums.confidence += share * log_share;
  }
  sums.confidence += std::log(static_cast<double>(expected.size()));
  const bool is_same = top_token(expected) == top_token(got);
  sums.same_top_token += is_same ? 1 : 0;
  ++sums.positions;
  return is_same;
}

}  // namespace

Reading in_two_steps(Passage passage, const TextInterface& model) {
  const int64_t length = std::ssize(passage.tokens);
  Ints steps{length};
  if (model.predicts_only_last()) {
    steps.assign(length, 1);
  } else if (model.has_caches() && length > 2) {
    steps = {length * 5 / 8, length - length * 5 / 8};
  }
  return {std::move(passage), std::move(steps)};
}

Reading greedy_reading(Decoder& decoder, Passage prompt, int64_t count, const Ints& ends, Predictions& predictions) {
  decoder.start(prompt.context);
  Tensors& logits = predictions.logits.emplace_back(Tensors{decoder.read(prompt.tokens)});
  predictions.further_outputs = decoder.further_outputs();
  Ints steps{std::ssize(prompt.tokens)};
  while (std::ssize(steps) < count) {
    const int64_t next = top_token(last_rows(logits.back(), 1).floats());
    if (std::ranges::count(ends, next) > 0) break;
    prompt.tokens.push_back(next);
    steps.push_back(1);
    logits.push_back(decoder.read(Ints{next}));
  }
  return {std::move(prompt), std::move(steps)};
}

void predict(Decoder& decoder, std::span<const Reading> script, Predictions& predictions) {
  for (const Reading& reading : script.subspan(predictions.logits.size())) {
    decoder.start(reading.passage.context);
    Tensors& logits = predictions.logits.emplace_back();
    std::span<const int64_t> unread = reading.passage.tokens;
    for (const int64_t count : reading.steps) {
      logits.push_back(decoder.read(unread.first(count)));
      unread = unread.subspan(count);
      if (predictions.logits.size() == 1 && logits.size() == 1) predictions.further_outputs = decoder.further_outputs();
    }
  }
}

Divergence divergence(const Predictions& expected, const Predictions& got) {
  Divergence found{.generated = std::ssize(expected.logits.at(0))};
  for (size_t reading = 0; reading < std::min(expected.logits.size(), got.logits.size()); ++reading) {
    for (int64_t step = 0; step < std::ssize(expected.logits[reading]); ++step) {
      const int64_t rows = std::min(expected.logits[reading][step].shape()[0], got.logits[reading][step].shape()[0]);
      const Tensor want = last_rows(expected.logits[reading][step], rows);
      const Tensor have = last_rows(got.logits[reading][step], rows);
      const int64_t width = want.shape()[1];
      bool is_same = false;
      for (int64_t row = 0; row < rows; ++row) {
        is_same = add_position(want.values<float>().subspan(row * width, width),
                               have.values<float>().subspan(row * width, width), found);
      }
      if (reading == 0 && is_same && found.same_tokens == step) ++found.same_tokens;
    }
  }
  const auto count = static_cast<double>(found.positions);
  found.kl = std::isnan(found.kl) ? INFINITY : std::max(found.kl / count, 0.0);
  found.confidence /= count;
  found.same_top_token /= count;
  return found;
}

}  // namespace opfit
