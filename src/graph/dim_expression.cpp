#include "graph/dim_expression.h"

#include <algorithm>
#include <deque>
#include <mutex>

#include "support/error.h"

namespace opfit {
namespace {

using Form = Dim::Form;
using Bound = DimBounds Dim::Expression::*;

constexpr size_t kMostTerms = 1024;
constexpr int kDeepest = 500;

int64_t saturated(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, -Algebra::kHuge, Algebra::kHuge));
}

DimBounds multiplied(DimBounds a, DimBounds b) {
  const auto corner = [](int64_t x, int64_t y) { return saturated(static_cast<__int128>(x) * y); };
  const auto [low, high] =
      std::minmax({corner(a.low, b.low), corner(a.low, b.high), corner(a.high, b.low), corner(a.high, b.high)});
  return {low, high};
}

// Adds two bounds. A saturated bound means "unbounded", so it stays saturated whatever is added to it.
int64_t added(int64_t a, int64_t b, int64_t unbounded) {
  return a == unbounded || b == unbounded ? unbounded : saturated(static_cast<__int128>(a) + b);
}

DimBounds bounds_of(Dim dim, Bound bound) {
  if (!dim.is_known()) return Algebra::expression(dim)->*bound;
  return {saturated(dim.value()), saturated(dim.value())};
}

DimBounds polynomial_bounds(const Polynomial& terms, Bound bound) {
  DimBounds sum;
  for (const Term& term : terms) {
    DimBounds part = bounds_of(term.coefficient, bound);
    for (const Atom factor : term.factors) part = multiplied(part, factor->*bound);
    sum = {added(sum.low, part.low, -Algebra::kHuge), added(sum.high, part.high, Algebra::kHuge)};
  }
  return sum;
}

DimBounds quotient_bounds(DimBounds a, DimBounds b) {
  if (b.low < 0) return {-Algebra::kHuge, Algebra::kHuge};
  const int64_t least = std::max<int64_t>(b.low, 1);
  const int64_t most = std::max(b.high, least);
  return {a.low == -Algebra::kHuge ? a.low : floor_quotient(a.low, a.low < 0 ? least : most),
          a.high == Algebra::kHuge ? a.high : floor_quotient(a.high, a.high < 0 ? most : least)};
}

DimBounds computed_bounds(const Dim::Expression& e, Bound bound) {
  if (e.form == Form::sum) return polynomial_bounds(e.terms, bound);
  DimBounds result = bounds_of(e.operands[0], bound);
  if (e.form == Form::floor_div) return quotient_bounds(result, bounds_of(e.operands[1], bound));
  for (const Dim operand : e.operands) {
    const DimBounds next = bounds_of(operand, bound);
    result.low = e.form == Form::max ? std::max(result.low, next.low) : std::min(result.low, next.low);
    result.high = e.form == Form::min ? std::min(result.high, next.high) : std::max(result.high, next.high);
  }
  return result;
}

size_t mixed(size_t seed, size_t value) { return (seed ^ value) * 0x9E3779B97F4A7C15ULL + (seed >> 29); }

void inherit(Dim::Expression& e, Atom part) {
  if (part == nullptr) return;
  e.depth = std::max(e.depth, part->depth + 1);
  for (const Atom symbol : part->symbols) {
    if (std::find(e.symbols.begin(), e.symbols.end(), symbol) == e.symbols.end()) e.symbols.push_back(symbol);
  }
}

struct Table {
  std::mutex mutex;
  std::deque<Dim::Expression> expressions;
  std::unordered_multimap<size_t, Atom> by_hash;
};

Table& table() {
  static auto* const instance = new Table;  // Dims may be used while other statics are destroyed
  return *instance;
}

Dim interned(Dim::Expression e) {
  e.hash = static_cast<size_t>(e.form);
  for (const Dim operand : e.operands) e.hash = mixed(e.hash, operand.hash());
  for (const Term& term : e.terms) {
    e.hash = mixed(e.hash, term.coefficient);
    for (const Atom factor : term.factors) e.hash = mixed(e.hash, factor->hash);
  }

  const std::lock_guard lock(table().mutex);
  for (auto [it, end] = table().by_hash.equal_range(e.hash); it != end; ++it) {
    const Atom known = it->second;
    if (known->form == e.form && known->terms == e.terms && known->operands == e.operands) return Algebra::of(known);
  }
  for (const Dim operand : e.operands) inherit(e, Algebra::expression(operand));
  for (const Term& term : e.terms) {
    for (const Atom factor : term.factors) inherit(e, factor);
  }
  require(e.depth <= kDeepest && e.terms.size() <= kMostTerms, "the formula for a dynamic size is too long");
  e.assumed = computed_bounds(e, &Dim::Expression::assumed);
  e.certain = computed_bounds(e, &Dim::Expression::certain);
  const Atom stored = &table().expressions.emplace_back(std::move(e));
  table().by_hash.emplace(stored->hash, stored);
  return Algebra::of(stored);
}

template <class T>
int order(const T& a, const T& b) {
  return a < b ? -1 : b < a ? 1 : 0;
}

}  // namespace

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "a size overflows: {} + {}", a, b);
  return sum;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "a size overflows: {} * {}", a, b);
  return product;
}

int64_t floor_quotient(int64_t a, int64_t b) {
  require(b != 0, "a size is divided by zero");
  if (b == -1) return checked_multiply(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Dim Algebra::of(Atom expression) {
  Dim dim;
  dim.expression_ = expression;
  return dim;
}

Dim Algebra::symbol(std::string label, DimBounds assumed, DimBounds certain) {
  const std::lock_guard lock(table().mutex);
  Dim::Expression& e = table().expressions.emplace_back();
  e.form = Form::symbol;
  e.label = std::move(label);
  e.serial = std::ssize(table().expressions);
  e.hash = mixed(1, e.serial);
  e.symbols = {&e};
  e.assumed = assumed;
  e.certain = certain;
  return of(&e);
}

Dim Algebra::atom(Form form, std::vector<Dim> operands) {
  return interned({.form = form, .operands = std::move(operands)});
}

Dim Algebra::of(Polynomial terms) {
  std::sort(terms.begin(), terms.end(), [](const Term& a, const Term& b) { return compare(a.factors, b.factors) < 0; });
  Polynomial merged;
  for (Term& term : terms) {
    if (!merged.empty() && merged.back().factors == term.factors) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });

  if (merged.empty()) return 0;
  const Term& leading = merged.front();
  if (leading.factors.empty()) return leading.coefficient;
  if (merged.size() == 1 && leading.coefficient == 1 && leading.factors.size() == 1) return of(leading.factors[0]);
  return interned({.form = Form::sum, .terms = std::move(merged)});
}

Polynomial Algebra::terms(Dim dim) {
  if (dim.is_known()) return dim == 0 ? Polynomial{} : Polynomial{Term{{}, dim.number_}};
  return dim.expression_->form == Form::sum ? dim.expression_->terms : Polynomial{Term{{dim.expression_}, 1}};
}

DimBounds Algebra::certain(Dim dim) {
  return dim.is_known() ? DimBounds{dim.number_, dim.number_} : dim.expression_->certain;
}

// Higher degrees first, then by factors: a monomial order, as long division needs.
int Algebra::compare(const std::vector<Atom>& a, const std::vector<Atom>& b) {
  if (a.size() != b.size()) return order(b.size(), a.size());
  const auto [x, y] = std::mismatch(a.begin(), a.end(), b.begin());
  return x == a.end() ? 0 : compare(of(*x), of(*y));
}

int Algebra::compare(Dim a, Dim b) {
  if (a == b) return 0;
  if (a.is_known() && b.is_known()) return order(a.number_, b.number_);
  if (a.is_known() || b.is_known()) return a.is_known() ? 1 : -1;
  const Dim::Expression& x = *a.expression_;
  const Dim::Expression& y = *b.expression_;
  if (x.form != y.form) return order(x.form, y.form);
  if (x.form == Form::symbol) return order(x.serial, y.serial);
  if (x.form == Form::sum) {
    const auto [s, t] = std::mismatch(x.terms.begin(), x.terms.end(), y.terms.begin(), y.terms.end());
    if (s == x.terms.end() || t == y.terms.end()) return order(x.terms.size(), y.terms.size());
    return s->factors == t->factors ? order(s->coefficient, t->coefficient) : compare(s->factors, t->factors);
  }
  const auto [s, t] = std::mismatch(x.operands.begin(), x.operands.end(), y.operands.begin(), y.operands.end());
  if (s == x.operands.end() || t == y.operands.end()) return order(x.operands.size(), y.operands.size());
  return compare(*s, *t);
}

}  // namespace opfit
