#include "verify/anchors.h"

#include <algorithm>

namespace opfit {
namespace {

constexpr float kDetected = 0.25F;
constexpr int64_t kFewestRows = 4;

struct Row {
  const float* want;
  const float* have;
  int64_t stride;
  size_t call;

  float wanted(size_t column) const { return want[column * stride]; }
  float got(size_t column) const { return have[column * stride]; }
};

// Empty unless every call has this axis, and more rows along it than columns.
std::vector<Row> rows_along(const std::vector<OutputPair>& calls, size_t axis) {
  std::vector<Row> rows;
  const int64_t width = calls[0].shape[axis];
  for (size_t i = 0; i < calls.size(); ++i) {
    const OutputPair& call = calls[i];
    if (call.shape.size() != calls[0].shape.size() || call.shape[axis] != width) return {};
    if (width < 2 || std::ssize(call.want) < width * width) return {};
    const int64_t stride = strides_of(call.shape)[axis];
    for (int64_t row = 0; row < std::ssize(call.want) / width; ++row) {
      const int64_t start = row / stride * stride * width + row % stride;
      rows.push_back({&call.want[start], &call.have[start], stride, i});
    }
  }
  return rows;
}

struct Column {
  bool is_score = true;
  int64_t detections = 0;
  int64_t backed = 0;  // those of them beside another high score
};

std::vector<Column> columns_of(const std::vector<Row>& rows, size_t width) {
  std::vector<Column> columns(width);
  for (const Row& row : rows) {
    for (size_t k = 0; k < width; ++k) columns[k].is_score &= row.wanted(k) >= 0 && row.wanted(k) <= 1;
  }
  std::vector<size_t> high;
  for (const Row& row : rows) {
    high.clear();
    for (size_t k = 0; k < width; ++k) {
      if (columns[k].is_score && row.wanted(k) >= kDetected) high.push_back(k);
    }
    for (const size_t k : high) {
      ++columns[k].detections;
      columns[k].backed += high.size() > 1;
    }
  }
  return columns;
}

// The scores that say whether a row is a detection. Where there is an objectness, it alone does: it is the first of the
// scores, is seldom high, and is then nearly always joined by a class or a keypoint.
std::vector<size_t> deciding_scores(const std::vector<Column>& columns, int64_t rows) {
  std::vector<size_t> seldom_high;
  for (size_t k = 0; k < columns.size(); ++k) {
    if (columns[k].is_score && 10 * columns[k].detections < rows) seldom_high.push_back(k);
  }
  if (seldom_high.empty()) return {};
  const Column& first = columns[seldom_high[0]];
  if (5 * first.backed >= 4 * first.detections && first.detections > 0) return {seldom_high[0]};
  return std::ranges::all_of(columns, &Column::is_score) ? std::vector<size_t>() : seldom_high;
}

}  // namespace

std::optional<std::vector<OutputPair>> rows_with_detections(const std::vector<OutputPair>& calls) {
  if (calls.empty() || calls[0].shape.size() < 2) return std::nullopt;
  for (const size_t axis : {calls[0].shape.size() - 1, size_t{1}}) {
    const std::vector<Row> rows = rows_along(calls, axis);
    if (rows.empty()) continue;
    const int64_t width = calls[0].shape[axis];
    const std::vector<size_t> scores = deciding_scores(columns_of(rows, width), std::ssize(rows));
    std::vector<OutputPair> tables(calls.size(), {{0, width}});
    int64_t count = 0;
    for (const Row& row : rows) {
      if (std::ranges::none_of(scores, [&](size_t k) { return std::max(row.wanted(k), row.got(k)) >= kDetected; }))
        continue;
      OutputPair& table = tables[row.call];
      ++table.shape[0];
      ++count;
      for (int64_t k = 0; k < width; ++k) {
        table.want.push_back(row.wanted(k));
        table.have.push_back(row.got(k));
      }
    }
    std::erase_if(tables, [](const OutputPair& table) { return table.want.empty(); });
    if (count >= kFewestRows && 10 * count < std::ssize(rows)) return tables;
  }
  return std::nullopt;
}

}  // namespace opfit
