#include "formats/common/einsum.h"

#include <algorithm>
#include <cctype>

#include "ops/rules.h"
#include "support/limits.h"

namespace opfit {
namespace {

using rules::joined;

// One character for each axis. The axes of an ellipsis get small character codes, which sort before all letters.
using Labels = std::string;

struct Term {
  Value value;
  Labels labels;

  int axis(char label) const { return static_cast<int>(labels.find(label)); }
  Shape sizes(const Labels& some) const {
    Shape result;
    for (const char label : some) result.push_back(value.dim(axis(label)));
    return result;
  }
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels common(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !has(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return has(others, label); });
  return labels;
}

// Labels for the `count` axes of an ellipsis. They are aligned on the last axis, as in broadcasting.
Labels numbered(int count) {
  Labels labels;
  for (int i = limits::kRank - count; i < limits::kRank; ++i) labels.push_back(static_cast<char>(i + 1));
  return labels;
}

Labels parsed(std::string text, int ellipsis_rank) {
  const size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  for (const unsigned char letter : text) require(std::isalpha(letter) != 0, "the equation is malformed");
  return dots == std::string::npos ? text : text.insert(dots, numbered(ellipsis_rank));
}

Value arranged(Builder& b, const Term& term, const Labels& order) {
  Ints axes;
  for (const char label : order) axes.push_back(term.axis(label));
  return b.transpose(term.value, Perm(axes));
}

// A label that occurs twice selects the diagonal: every (size + 1)th element of the two axes flattened together.
Term without_repeats(Builder& b, Term term) {
  for (size_t first = 0; first < term.labels.size(); ++first) {
    const char label = term.labels[first];
    const size_t second = term.labels.rfind(label);
    if (second == first) continue;
    const int rank = term.value.rank();
    const Dim size = unify(term.value.dim(static_cast<int>(first)), term.value.dim(static_cast<int>(second)));
    const Value moved = b.transpose(term.value, Perm::moving(rank, static_cast<int>(second), rank - 1)
                                                    .then(Perm::moving(rank, static_cast<int>(first), rank - 1)));
    const Value flat = b.reshape(moved, joined({moved.shape().begin(), moved.shape().end() - 2}, {size * size}));
    term.labels.erase(second, 1).erase(first, 1).push_back(label);
    return without_repeats(b, {b.gather(flat, b.times(b.iota(size), b.dim(size + 1)), rank - 2), term.labels});
  }
  return term;
}

Term summed(Builder& b, const Term& term, const Labels& kept) {
  Ints axes;
  for (const char label : without(term.labels, kept)) axes.push_back(term.axis(label));
  return axes.empty() ? term : Term{b.reduce(ReduceFn::sum, term.value, axes, false), common(term.labels, kept)};
}

Term multiplied(Builder& b, Term left, Term right, const Labels& needed) {
  // A contracted axis that has size 1 on only one side is broadcast, so each side can be summed over it separately.
  Labels shared = common(left.labels, right.labels);
  for (const char label : without(shared, needed)) {
    if ((left.sizes({label})[0] == 1) != (right.sizes({label})[0] == 1)) std::erase(shared, label);
  }
  left = summed(b, left, needed + shared);
  right = summed(b, right, needed + shared);

  const Labels batch = common(shared, needed);
  const Labels inner = without(shared, needed);
  const Labels rows = without(left.labels, shared);
  const Labels columns = without(right.labels, shared);
  const auto as_matrices = [&](const Term& term, const Labels& first, const Labels& second) {
    return b.reshape(arranged(b, term, batch + first + second),
                     joined(term.sizes(batch), {product(term.sizes(first)), product(term.sizes(second))}));
  };
  const Value p = as_matrices(left, rows, inner);
  const bool transposed = !inner.empty() && right.labels.ends_with(inner);
  const Value q = transposed ? as_matrices(right, columns, inner) : as_matrices(right, inner, columns);
  const Value result = inner.empty() ? b.times(p, q) : b.add(MatMul{.transpose_b = transposed}, {p, q});
  const Shape outer(result.shape().begin(), result.shape().begin() + std::ssize(batch));
  return {b.reshape(result, joined(joined(outer, left.sizes(rows)), right.sizes(columns))), batch + rows + columns};
}

// Without "->", the output is the ellipsis followed by the letters that occur once, in alphabetical order.
Labels implicit_output(const std::vector<Term>& terms, int ellipsis_rank) {
  Labels all;
  for (const Term& term : terms) all += term.labels;
  Labels once = without(all, numbered(ellipsis_rank));
  std::erase_if(once, [&](char label) { return all.find(label) != all.rfind(label); });
  std::sort(once.begin(), once.end());
  return numbered(ellipsis_rank) + once;
}

}  // namespace

Value einsum(Builder& b, std::string equation, const Values& operands) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string inputs = equation.substr(0, arrow);
  require(std::count(inputs.begin(), inputs.end(), ',') + 1 == std::ssize(operands),
          "the equation does not have {} operands", operands.size());

  std::vector<Term> terms;
  int ellipsis_rank = 0;
  size_t start = 0;
  for (const Value operand : operands) {
    const std::string text = inputs.substr(start, inputs.find(',', start) - start);
    start += text.size() + 1;
    const int unnamed = std::clamp(operand.rank() - static_cast<int>(parsed(text, 0).size()), 0, limits::kRank);
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
    terms.push_back({operand, parsed(text, unnamed)});
    require(operand.rank() == std::ssize(terms.back().labels), "the equation does not suit an input of rank {}",
            operand.rank());
  }
  const Labels output = arrow == std::string::npos ? implicit_output(terms, ellipsis_rank)
                                                   : parsed(equation.substr(arrow + 2), ellipsis_rank);

  Term result = without_repeats(b, terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    Labels needed = output;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    result = multiplied(b, result, without_repeats(b, terms[i]), needed);
  }
  require(without(output, result.labels).empty(), "the equation's result has a letter that no operand has");
  return arranged(b, summed(b, result, output), output);
}

}  // namespace opfit
