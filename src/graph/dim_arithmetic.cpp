#include <algorithm>
#include <iterator>
#include <numeric>

#include "graph/dim_expression.h"
#include "support/error.h"

namespace opfit {
namespace {

using Form = Dim::Form;

bool atom_less(Atom a, Atom b) { return Algebra::compare(Algebra::of(a), Algebra::of(b)) < 0; }

bool is_huge(Dim dim) { return dim.is_known() && (dim.value() >= Algebra::kHuge || dim.value() <= -Algebra::kHuge); }

bool at_most(Dim a, Dim b) {
  if (a.high() <= b.low()) return true;
  return !is_huge(a) && !is_huge(b) && (b - a).low() >= 0;
}

std::optional<Dim> exact_quotient(Dim dividend, Dim divisor) {
  const Term leading = Algebra::terms(divisor).front();
  Dim quotient = 0;
  for (int step = 0; dividend != 0; ++step) {
    const Term top = Algebra::terms(dividend).front();
    const auto &have = top.factors, &need = leading.factors;
    if (step > 256 || top.coefficient % leading.coefficient != 0 ||
        !std::includes(have.begin(), have.end(), need.begin(), need.end(), atom_less)) {
      return std::nullopt;
    }
    Term part{{}, top.coefficient / leading.coefficient};
    std::set_difference(have.begin(), have.end(), need.begin(), need.end(), std::back_inserter(part.factors),
                        atom_less);
    const Dim next = Algebra::of(Polynomial{part});
    quotient = quotient + next;
    dividend = dividend - next * divisor;
  }
  return quotient;
}

Dim divide_by_formula(Dim a, Dim b) {
  Polynomial primitive = Algebra::terms(b);
  int64_t content = 0;
  for (const Term& term : primitive) {
    require(!is_huge(term.coefficient), "a size overflows");
    content = std::gcd(content, term.coefficient);
  }
  if (primitive.front().coefficient < 0) content = -content;
  for (Term& term : primitive) term.coefficient /= content;
  if (const std::optional<Dim> quotient = exact_quotient(a, Algebra::of(primitive))) {
    return floor_div(*quotient, content);
  }
  return Algebra::atom(Form::floor_div, {a, b});
}

Dim divide_by_positive(Dim a, int64_t divisor) {
  Polynomial whole;
  Polynomial rest;
  int64_t common = divisor;
  int64_t offset = 0;
  for (const Term& term : Algebra::terms(a)) {
    if (term.factors.empty() || term.coefficient % divisor == 0) {
      whole.push_back({term.factors, floor_quotient(term.coefficient, divisor)});
      if (term.factors.empty()) offset = (term.coefficient % divisor + divisor) % divisor;
    } else {
      rest.push_back(term);
      common = std::gcd(common, term.coefficient % divisor);
    }
  }
  const Dim quotient = Algebra::of(whole);
  if (rest.empty()) return quotient;

  for (Term& term : rest) term.coefficient /= common;
  offset /= common;
  divisor /= common;
  const Dim remainder = Algebra::of(rest);
  if (remainder.form() == Form::floor_div) {  // merges nested divisions, as strided layers make them
    const Shape inner = remainder.operands();
    if (inner[1].is_known()) return quotient + floor_div(inner[0] + inner[1] * offset, inner[1] * divisor);
  }
  return quotient + Algebra::atom(Form::floor_div, {remainder + offset, divisor});
}

// Builds a min, max or broadcast. Flattens nested uses of `form`, and drops each operand that another makes redundant.
Dim combined(Form form, Dim a, Dim b, bool (*settles)(Dim kept, Dim other)) {
  if (settles(a, b)) return a;
  if (settles(b, a)) return b;
  Shape operands = a.form() == form ? a.operands() : Shape{a};
  for (const Dim next : b.form() == form ? b.operands() : Shape{b}) {
    if (std::any_of(operands.begin(), operands.end(), [&](Dim kept) { return settles(kept, next); })) continue;
    std::erase_if(operands, [&](Dim other) { return settles(next, other); });
    operands.push_back(next);
  }
  std::sort(operands.begin(), operands.end(), [](Dim x, Dim y) { return Algebra::compare(x, y) < 0; });
  return operands.size() == 1 ? operands[0] : Algebra::atom(form, operands);
}

}  // namespace

Dim operator+(Dim a, Dim b) {
  if (a.is_known() && b.is_known()) return checked_add(a.value(), b.value());
  if (a == 0 || b == 0) return a == 0 ? b : a;
  Polynomial terms = Algebra::terms(a);
  for (Term& term : Algebra::terms(b)) terms.push_back(std::move(term));
  return Algebra::of(std::move(terms));
}

Dim operator-(Dim a) { return a * -1; }

Dim operator-(Dim a, Dim b) { return a + -b; }

Dim operator*(Dim a, Dim b) {
  if (a.is_known() && b.is_known()) return checked_multiply(a.value(), b.value());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  Polynomial terms;
  const Polynomial right = Algebra::terms(b);
  for (const Term& x : Algebra::terms(a)) {
    for (const Term& y : right) {
      Term& term = terms.emplace_back(Term{{}, checked_multiply(x.coefficient, y.coefficient)});
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(term.factors), atom_less);
      require(term.factors.size() <= 64, "the formula for a dynamic size is too long");
    }
  }
  return Algebra::of(std::move(terms));
}

Dim floor_div(Dim a, Dim b) {
  if (!b.is_known()) return divide_by_formula(a, b);
  if (a.is_known() || b == 0) return floor_quotient(a.is_known() ? a.value() : 0, b.value());
  require(!is_huge(b), "a size is divided by {}", b);
  return b.value() > 0 ? divide_by_positive(a, b.value()) : divide_by_positive(-a, -b.value());
}

Dim ceil_div(Dim a, Dim b) {
  if (!a.is_known() && b.low() > 0) return floor_div(a + b - 1, b);
  return -floor_div(-a, b);
}

Dim floor_mod(Dim a, Dim b) { return a - floor_div(a, b) * b; }

Dim min(Dim a, Dim b) { return combined(Form::min, a, b, at_most); }

Dim max(Dim a, Dim b) {
  return combined(Form::max, a, b, [](Dim kept, Dim other) { return at_most(other, kept); });
}

Dim broadcast(Dim a, Dim b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  require(may_equal(a, b), "sizes {} and {} cannot be broadcast together", a, b);
  return combined(Form::broadcast, a, b, [](Dim kept, Dim other) { return kept == other || kept.is_known(); });
}

bool may_equal(Dim a, Dim b) { return a == b || !a.is_known() || !b.is_known(); }

Dim unify(Dim a, Dim b) {
  require(may_equal(a, b), "sizes {} and {} differ", a, b);
  if (a.is_known() || b.is_known()) return a.is_known() ? a : b;
  return Algebra::expression(b)->depth < Algebra::expression(a)->depth ? b : a;
}

std::optional<bool> is_less(Dim a, Dim b) {
  if (Algebra::certain(a).high < Algebra::certain(b).low) return true;
  if (Algebra::certain(a).low >= Algebra::certain(b).high) return false;
  if (is_huge(a) || is_huge(b)) return std::nullopt;
  const DimBounds gap = Algebra::certain(b - a);
  if (gap.low > 0) return true;
  if (gap.high <= 0) return false;
  return std::nullopt;
}

std::optional<bool> is_equal(Dim a, Dim b) {
  if (a == b) return true;
  if (is_less(a, b).value_or(false) || is_less(b, a).value_or(false)) return false;
  return std::nullopt;
}

}  // namespace opfit
