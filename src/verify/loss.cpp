#include "verify/loss.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "data/input.h"
#include "verify/anchors.h"
#include "verify/parts.h"

namespace opfit {
namespace {

constexpr double kErrorLimit = 0.5;  // 6 dB
constexpr double kSmallError = 0.1;
constexpr double kPartErrorLimit = 0.9;  // an error of 1 is what zeros would give
constexpr double kTopClassLimit = 0.15;
constexpr double kDetectionLimit = 1.0 / 3;
constexpr double kLabelLimit = 0.5;
constexpr int kLevelsPerLevelKept = 8;
constexpr int64_t kFewestChanges = 3;  // fewer may be chance, whatever their share
constexpr double kFaintScore = 0.01;

using Calls = std::vector<OutputPair>;
using Findings = std::vector<Difference>;

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

Difference share_of(Measure measure, int64_t changed, int64_t total, double limit, std::string_view what) {
  const auto count = static_cast<double>(total);
  const double by_chance = total > kFewestChanges ? (kFewestChanges - 1) / count : 1 - 0.5 / count;
  return {measure, static_cast<double>(changed) / count, std::max(limit, by_chance), 0,
          fmt::format("{} of {} {} changed", changed, total, what)};
}

double distance(const std::vector<float>& want, const std::vector<float>& have, double free) {
  double squares = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (!std::isfinite(want[i])) continue;
    if (!std::isfinite(have[i])) return INFINITY;
    squares += std::pow(std::max(std::abs(double{want[i]} - have[i]) - free, 0.0), 2);
  }
  return std::sqrt(squares);
}

bool are_probabilities(const Calls& calls) {
  return std::ranges::all_of(calls, [](const OutputPair& call) {
    return std::ranges::all_of(call.want, [](float value) { return value >= 0 && value <= 1; });
  });
}

// The median call counts, so that one large sample cannot hide what is left of the others. An output that is mostly a
// constant offset must also be nearer to its own answer than to the next sample's.
Difference typical_error(const Calls& calls, bool is_scores, std::optional<double> tolerance) {
  const double free = is_scores && !tolerance ? kFaintScore : 0;
  std::vector<double> errors;
  std::vector<double> plain_errors;  // with nothing let off, for the report
  std::vector<double> spreads;
  for (size_t i = 0; i < calls.size(); ++i) {
    const OutputPair& call = calls[i];
    if (call.want.empty()) continue;
    const OutputPair& next = calls[(i + 1) % calls.size()];
    const double norm = std::max(distance(call.want, std::vector<float>(call.want.size()), 0), 1e-6);
    const double size = free > 0 ? std::max(norm, 0.5) : norm;
    plain_errors.push_back(distance(call.want, call.have, 0) / norm);
    errors.push_back(distance(call.want, call.have, free) / size);
    if (&next != &call && next.shape == call.shape) spreads.push_back(distance(call.want, next.want, 0) / size);
  }
  const double error = std::ranges::count(errors, INFINITY) > 0 ? INFINITY : median(errors);  // no NaN is rare enough
  const double limit = spreads.size() < 8 ? kErrorLimit : std::clamp(median(spreads), kSmallError, kErrorLimit);
  const double plain_error = std::max(error, median(plain_errors));
  std::string detail = fmt::format("relative error {:.2g}", plain_error);
  if (plain_error > limit && error <= limit && free > 0)
    detail += fmt::format(", or {:.2g} if each score may be off by {}", error, free);
  return {Measure::norm, error, tolerance.value_or(limit), 0, std::move(detail)};
}

// The first and second of the classes in one row.
struct Race {
  int64_t winner = 0;
  double margin = 0;
  double lead = 0;  // over the row's mean
  double sum = 0;
};

Race race_in(const float* row, int64_t count, int64_t stride) {
  Race race;
  double second = -INFINITY;
  for (int64_t i = 0; i < count; ++i) {
    const double value = row[i * stride];
    const double best = row[race.winner * stride];
    race.sum += value;
    if (i > 0) second = std::max(second, std::min(value, best));
    if (value > best) race.winner = i;
  }
  race.margin = row[race.winner * stride] - second;
  race.lead = row[race.winner * stride] - race.sum / static_cast<double>(count);
  return race;
}

// Channels come first or last, and a picture has more pixels along a side than it has classes.
std::optional<size_t> class_axis(const Ints& shape) {
  if (shape.empty()) return std::nullopt;
  size_t axis = shape.size() - 1;
  if (shape.size() >= 4 && (shape[1] < shape[axis] || without_ones({shape.begin() + 2, shape.end()}).empty())) axis = 1;
  if (shape.size() == 3 && shape[axis] == 1) axis = 1;
  return shape[axis] > 1 ? std::optional(axis) : std::nullopt;
}

// A near tie may go either way in any precision, so only clear winners count. In a sequence or a picture, a winner that
// has only moved to the next place is kept: a letter of speech may come one frame late.
void judge_top_classes(const Calls& calls, bool has_scores, Findings& findings) {
  constexpr double kClear = 0.2;  // of a probability of 1, or of the usual lead
  std::vector<std::pair<Race, bool>> races;
  std::vector<double> leads;
  for (const OutputPair& call : calls) {
    const std::optional<size_t> axis = class_axis(call.shape);
    if (!axis) return;
    const int64_t count = call.shape[*axis];
    const int64_t stride = strides_of(call.shape)[*axis];
    const int64_t rows = std::ssize(call.want) / count;
    const auto start_of = [&](int64_t row) { return row / stride * stride * count + row % stride; };
    Ints winners;
    for (int64_t row = 0; row < rows; ++row)
      winners.push_back(race_in(&call.have[start_of(row)], count, stride).winner);
    const int64_t reach = rows > call.shape[0] && call.shape.size() > 2 ? 1 : 0;
    for (int64_t row = 0; row < rows; ++row) {
      const Race race = race_in(&call.want[start_of(row)], count, stride);
      if (has_scores && std::abs(race.sum - 1) > 0.05) return;  // the scores do not compete
      if (!std::isfinite(race.lead)) continue;
      const auto end = winners.begin() + std::min(row + reach + 1, rows);
      races.emplace_back(race, std::find(winners.begin() + std::max<int64_t>(row - reach, 0), end, race.winner) != end);
      leads.push_back(race.lead);
    }
  }
  const double margin = kClear * (has_scores ? 1 : median(leads));
  int64_t clear = 0;
  int64_t changed = 0;
  for (const auto& [race, is_kept] : races) {
    clear += race.margin > margin;
    changed += race.margin > margin && !is_kept;
  }
  // Maps that no softmax ends may be heatmaps or a picture, in which the highest channel means little.
  const bool may_be_other_maps = !has_scores && without_ones(calls[0].shape).size() > 2;
  const double limit = may_be_other_maps ? 2 * kTopClassLimit : kTopClassLimit;
  if (clear > kFewestChanges) findings.push_back(share_of(Measure::top, changed, clear, limit, "clear top classes"));
}

// A detector says yes with a logit above 0, or a probability above a half. That is so rare that the error hardly shows
// a range that ends there, as one does that was calibrated on background alone.
void judge_rare_positives(const Calls& calls, bool is_scores, Findings& findings) {
  constexpr double kMostPositives = 0.3;
  constexpr double kLostLimit = 0.5;
  const float middle = is_scores ? 0.5F : 0;
  float peak = middle;
  double count = 0;
  double positives = 0;
  for (const OutputPair& call : calls) {
    for (const float value : call.want) {
      if (!std::isfinite(value)) continue;
      peak = std::max(peak, value);
      ++count;
      positives += value >= middle;
    }
  }
  if (positives > kMostPositives * count) return;
  const float sure = is_scores ? 0.75F : std::max(0.5F, peak / 4);
  int64_t total = 0;
  int64_t lost = 0;
  for (const OutputPair& call : calls) {
    for (size_t i = 0; i < call.want.size(); ++i) {
      total += call.want[i] >= sure;
      lost += call.want[i] >= sure && !(call.have[i] > middle);
    }
  }
  if (total > kFewestChanges)
    findings.push_back(share_of(Measure::detections, lost, total, kLostLimit, "sure detections"));
}

void judge_parts(const Calls& calls, bool has_scores, Findings& findings) {
  // In an output that is noisy throughout, a slice that lies near zero is mostly noise, and no worse off for that.
  const double error_limit = std::max(kPartErrorLimit, 5 * findings.at(0).error);
  std::map<Measure, Difference> worst;
  const auto consider = [&](Difference found, const Part& part) {
    found.detail += " " + part.place;
    Difference& kept = worst.try_emplace(found.measure, found).first->second;
    if (found.badness() > kept.badness()) kept = found;
  };
  for (const Part& part : parts_of(calls, has_scores, 0)) {
    if (part.levels < part.wanted_levels) {
      consider({Measure::levels, static_cast<double>(part.wanted_levels) / part.levels, kLevelsPerLevelKept, 0,
                fmt::format("{} of {} levels are left", part.levels, part.wanted_levels)},
               part);
    }
    if (part.is_scores && part.detections > kFewestChanges) {
      consider(share_of(Measure::detections, part.changed_detections, part.detections, kDetectionLimit, "high scores"),
               part);
    }
    if (!part.is_scores) {
      consider({Measure::norm, part.error, error_limit, 0, fmt::format("relative error {:.2g}", part.error)}, part);
    }
  }
  for (const auto& entry : worst) findings.push_back(entry.second);
}

// The commonest label is often the background, which a model that finds nothing would get right.
Difference judge_labels(const Calls& calls) {
  std::map<float, int64_t> counts;
  for (const OutputPair& call : calls) {
    for (const float label : call.want) ++counts[label];
  }
  if (counts.empty()) return {Measure::unequal, 0, kLabelLimit, 0, "no labels"};
  const float commonest = std::ranges::max_element(counts, {}, &std::pair<const float, int64_t>::second)->first;
  int64_t total = 0;
  int64_t changed = 0;
  for (const OutputPair& call : calls) {
    for (size_t i = 0; i < call.want.size(); ++i) {
      total += call.want[i] != commonest || call.have[i] != commonest;
      changed += call.want[i] != call.have[i];
    }
  }
  if (total <= kFewestChanges) total = counts[commonest] + total;
  return share_of(Measure::unequal, changed, total, kLabelLimit, "labels");
}

// Ranked outputs of one length, side by side: a box, its label and its score make one row.
using Row = std::vector<float>;

struct Column {
  bool is_label = true;
  bool is_score = true;
  double peak = 0;
};

int64_t width_of(const Tensor& output) {
  const bool has_columns = output.rank() > 2 || (output.rank() == 2 && output.shape()[0] != 1);
  return has_columns ? output.shape().back() : 1;
}

std::vector<Row> rows_of(const Tensors& outputs, const std::vector<size_t>& together) {
  std::vector<Row> rows;
  for (const size_t index : together) {
    const std::vector<float> values = outputs[index].floats();
    const int64_t width = std::max<int64_t>(width_of(outputs[index]), 1);
    rows.resize(values.size() / width);
    for (size_t i = 0; i < values.size(); ++i) rows[i / width].push_back(values[i]);
  }
  return rows;
}

std::vector<Column> columns_of(const std::vector<std::vector<Row>>& calls) {
  std::vector<Column> columns;
  for (const std::vector<Row>& rows : calls) {
    for (size_t i = 0; i < rows.size(); ++i) {
      columns.resize(std::max(columns.size(), rows[i].size()));
      for (size_t k = 0; k < rows[i].size(); ++k) {
        const float value = rows[i][k];
        columns[k].is_label = columns[k].is_label && value == std::floor(value);
        columns[k].is_score = columns[k].is_score && (i == 0 || value <= rows[i - 1].at(k));
        columns[k].peak = std::max<double>(columns[k].peak, std::abs(value));
      }
    }
  }
  return columns;
}

// Each strong row of either side must be somewhere among the other's. Weak ones come and go with rounding.
Difference judge_rows(const std::vector<std::vector<Row>>& want, const std::vector<std::vector<Row>>& have) {
  constexpr size_t kMostRows = 100;
  const std::vector<Column> columns = columns_of(want);
  const size_t score =
      std::ranges::find_if(columns, [](const Column& each) { return each.is_score && !each.is_label; }) -
      columns.begin();
  const auto agree = [&](const Row& a, const Row& b) {
    for (size_t k = 0; k < a.size() && a.size() == b.size(); ++k) {
      const double slack = columns[k].is_label ? 0 : (k == score ? 0.3 : 0.1) * columns[k].peak;
      if (!(std::abs(a[k] - b[k]) <= slack)) return false;
    }
    return a.size() == b.size();
  };
  int64_t strong = 0;
  int64_t lost = 0;
  const auto is_strong = [&](const Row& row) { return score >= row.size() || row[score] >= columns[score].peak / 2; };
  const auto is_among = [&](const Row& row, const std::vector<Row>& rows) {
    return std::ranges::any_of(rows, [&](const Row& other) { return agree(other, row); });
  };
  for (size_t call = 0; call < want.size(); ++call) {
    const int64_t lost_before = lost;
    for (const Row& row : std::span(want[call]).first(std::min(want[call].size(), kMostRows))) {
      strong += is_strong(row);
      lost += is_strong(row) && !is_among(row, have[call]);
    }
    // A row that has moved is unmatched on both sides, and counts once.
    int64_t unmatched = 0;
    for (const Row& row : std::span(have[call]).first(std::min(have[call].size(), kMostRows))) {
      unmatched += score < columns.size() && is_strong(row) && !is_among(row, want[call]);
    }
    const int64_t invented = std::max<int64_t>(unmatched - (lost - lost_before), 0);
    strong += invented;
    lost += invented;
  }
  if (strong == 0) return {Measure::rows, 0, kDetectionLimit, 0, "no rows"};
  // Without a score, the weak rows cannot be told from the strong.
  return share_of(Measure::rows, lost, strong, score < columns.size() ? kDetectionLimit : kLabelLimit, "ranked rows");
}

// Nothing for real numbers that stand alone, such as logits: each would find its like somewhere among the others.
std::optional<Difference> judge_ranked(size_t output, const std::vector<OutputSpec>& outputs,
                                       const std::vector<Tensors>& expected, const std::vector<Tensors>& got) {
  const auto length = [](const Tensor& tensor) { return tensor.count() / std::max<int64_t>(width_of(tensor), 1); };
  std::vector<size_t> together;
  for (size_t other = 0; other < outputs.size(); ++other) {
    const auto is_as_long = [&](const Tensors& call) { return length(call[other]) == length(call[output]); };
    if (outputs[other].is_ranked && std::ranges::all_of(expected, is_as_long) && std::ranges::all_of(got, is_as_long))
      together.push_back(other);
  }
  const bool is_count = std::ranges::all_of(expected, [&](const Tensors& call) { return call[output].count() == 1; });
  if (is_count && together.size() == 1 && outputs.size() > 1)
    return Difference{Measure::rows, 0, 1, 0, "judged with its rows"};
  std::vector<std::vector<Row>> want;
  std::vector<std::vector<Row>> have;
  for (size_t call = 0; call < expected.size(); ++call) {
    want.push_back(rows_of(expected[call], together));
    have.push_back(rows_of(got[call], together));
  }
  const std::vector<Column> columns = columns_of(want);
  const bool keeps_length = std::ranges::equal(want, have, {}, &std::vector<Row>::size, &std::vector<Row>::size);
  if (columns.size() == 1 && !columns[0].is_label && keeps_length) return std::nullopt;
  return judge_rows(want, have);
}

// Where the model decides how long an output is, as a threshold on scores does. Nothing if all lengths are kept.
std::optional<Difference> judge_lengths(size_t output, const std::vector<Tensors>& expected,
                                        const std::vector<Tensors>& got) {
  std::optional<size_t> axis;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Ints& want = expected[i][output].shape();
    const Ints& have = got[i][output].shape();
    if (want.size() != have.size()) return difference(expected[i][output], got[i][output], {});
    if (want != have) axis = std::ranges::mismatch(want, have).in1 - want.begin();
  }
  if (!axis) return std::nullopt;
  int64_t total = 0;
  int64_t changed = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (*axis >= expected[i][output].shape().size()) continue;
    const auto [shorter, longer] = std::minmax({expected[i][output].shape()[*axis], got[i][output].shape()[*axis]});
    total += longer;
    changed += longer - shorter;
  }
  return share_of(Measure::rows, changed, total, kDetectionLimit, "rows");
}

Difference summary_of(const Findings& findings) {
  Difference worst = *std::ranges::max_element(findings, {}, &Difference::badness);
  Strings said{findings[0].detail};
  for (const Difference& each : std::span(findings).subspan(1)) {
    if (!each.is_within() || each.measure == Measure::top || each.badness() > 0.5) said.push_back(each.detail);
  }
  worst.detail = join(said, "; ");
  return worst;
}

Difference loss_of(size_t output, const std::vector<OutputSpec>& outputs, const std::vector<Tensors>& expected,
                   const std::vector<Tensors>& got, std::optional<double> tolerance) {
  const OutputSpec& spec = outputs[output];
  if (const auto rows = spec.is_ranked ? judge_ranked(output, outputs, expected, got) : std::nullopt) return *rows;
  Calls calls;
  double largest = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Tensor& want = expected[i][output];
    const Tensor& have = got[i][output];
    if (want.shape() != have.shape()) {  // a length that the model predicts; the other calls must do
      if (!spec.type.is_static()) continue;
      return difference(want, have, {});
    }
    OutputPair& call = calls.emplace_back(OutputPair{want.shape(), want.floats(), have.floats()});
    drop_masked(call.want, call.have, kSmallError);
    for (size_t k = 0; k < call.want.size(); ++k)
      largest = std::max<double>(largest, std::abs(call.want[k] - call.have[k]));
  }
  if (calls.empty()) return difference(expected[0][output], got[0][output], {});

  Findings findings;
  const Tensor& first = expected[0][output];
  const bool is_picture = first.dtype() == DType::uint8 && !spec.is_choice;
  if (!is_float(first.dtype()) && first.quantization().empty() && !is_picture) {
    findings.push_back(judge_labels(calls));
  } else {
    const bool is_scores = spec.has_scores && are_probabilities(calls);
    const std::optional<Calls> rows = spec.has_scores && !tolerance ? rows_with_detections(calls) : std::nullopt;
    findings.push_back(typical_error(rows ? *rows : calls, is_scores, tolerance));
    if (rows) findings.back().detail += " among the detections";
    if (!tolerance) {
      judge_top_classes(calls, spec.has_scores, findings);
      judge_rare_positives(calls, is_scores, findings);
      judge_parts(calls, spec.has_scores, findings);
    }
  }
  if (const auto lengths = tolerance ? std::nullopt : judge_lengths(output, expected, got))
    findings.push_back(*lengths);
  Difference worst = summary_of(findings);
  worst.largest = largest;
  return worst;
}

std::vector<Tensors> with_scales(std::vector<Tensors> calls, const std::vector<OutputSpec>& outputs) {
  for (Tensors& call : calls) {
    for (size_t i = 0; i < call.size(); ++i) {
      if (is_integer(call[i].dtype())) call[i] = call[i].with_quantization(outputs.at(i).quantization);
    }
  }
  return calls;
}

}  // namespace

std::vector<Difference> losses(const std::vector<OutputSpec>& outputs, const std::vector<Tensors>& expected,
                               const std::vector<Tensors>& got, std::optional<double> tolerance) {
  const std::vector<OutputSpec> own(outputs.begin(), outputs.begin() + std::ssize(expected.at(0)));  // without state
  const std::vector<Tensors> want = with_scales(expected, own);
  const std::vector<Tensors> have = with_scales(got, own);
  std::vector<Difference> found;
  for (size_t i = 0; i < own.size(); ++i) {
    found.push_back(loss_of(i, own, want, have, tolerance));
    if (found.back().measure != Measure::type) found.back().limit = tolerance.value_or(found.back().limit);
  }
  return found;
}

}  // namespace opfit
