#pragma once

#include "graph/dim.h"

// The internal representation of a symbolic Dim. Only dim*.cpp include this.
namespace opfit {

using Atom = const Dim::Expression*;  // a symbol, floor_div, min, max or broadcast

struct DimBounds {
  int64_t low = 0;
  int64_t high = 0;
};

struct Term {
  std::vector<Atom> factors;  // sorted; none for the constant term
  int64_t coefficient = 0;

  bool operator==(const Term&) const = default;
};

using Polynomial = std::vector<Term>;  // sorted, the leading term first; no zero coefficients

// Interned and never freed, so that equal expressions are one object and a Dim is a plain value.
struct Dim::Expression {
  Form form = Form::sum;  // `sum` stands for every polynomial
  Polynomial terms;
  std::vector<Dim> operands;
  std::string label;
  int64_t serial = 0;  // of a symbol

  size_t hash = 0;
  int depth = 0;
  std::vector<Atom> symbols;
  DimBounds assumed;  // bounds if every input size is at least 1
  DimBounds certain;
};

struct Algebra {
  static constexpr int64_t kHuge = int64_t{1} << 60;  // where bounds saturate

  static Atom expression(Dim dim) { return dim.expression_; }
  static Dim of(Atom expression);
  static Dim symbol(std::string label, DimBounds assumed, DimBounds certain);
  static Dim atom(Dim::Form form, std::vector<Dim> operands);
  static Dim of(Polynomial terms);  // in any order
  static Polynomial terms(Dim dim);
  static DimBounds certain(Dim dim);

  // A total order that does not depend on addresses, nor on how many symbols were made before.
  static int compare(Dim a, Dim b);
  static int compare(const std::vector<Atom>& a, const std::vector<Atom>& b);
};

int64_t checked_add(int64_t a, int64_t b);
int64_t checked_multiply(int64_t a, int64_t b);
int64_t floor_quotient(int64_t a, int64_t b);

}  // namespace opfit
