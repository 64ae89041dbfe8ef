#include "graph/dim.h"

#include <algorithm>
#include <limits>

#include "graph/dim_expression.h"
#include "support/error.h"

namespace opfit {
namespace {

using Form = Dim::Form;

constexpr int64_t kLargestSize = std::numeric_limits<int32_t>::max();

Dim combine(Form form, Dim a, Dim b) {
  if (form == Form::floor_div) return floor_div(a, b);
  if (form == Form::min) return min(a, b);
  return form == Form::max ? max(a, b) : broadcast(a, b);
}

// Subexpressions are shared, so `done` remembers those that have been substituted already.
Dim substitute(Dim dim, const Bindings& bindings, Bindings& done) {
  if (dim.is_known()) return dim;
  if (dim.is_symbol()) {
    const auto bound = bindings.find(dim);
    return bound == bindings.end() ? dim : bound->second;
  }
  if (const auto found = done.find(dim); found != done.end()) return found->second;

  const Dim::Expression& e = *Algebra::expression(dim);
  Dim result = 0;
  for (const Term& term : e.terms) {
    Dim part = term.coefficient;
    for (const Atom factor : term.factors) part = part * substitute(Algebra::of(factor), bindings, done);
    result = result + part;
  }
  for (size_t i = 0; i < e.operands.size(); ++i) {
    const Dim operand = substitute(e.operands[i], bindings, done);
    result = i == 0 ? operand : combine(e.form, result, operand);
  }
  return done[dim] = result;
}

std::string text_of(Dim dim, int levels) {
  if (dim.is_known()) return std::to_string(dim.value());
  if (dim.is_symbol()) return dim.label().empty() ? "?" : dim.label();
  if (levels == 0) return "?";
  const Form form = dim.form();
  std::vector<std::string> parts;
  for (const Dim operand : dim.operands()) {
    const bool needs_brackets = (form == Form::floor_div && operand.form() == Form::sum) ||
                                (form == Form::product && operand.form() == Form::floor_div);
    const std::string text = text_of(operand, levels - 1);
    if (form == Form::sum && !parts.empty() && text[0] != '-') parts.emplace_back("+");
    parts.push_back(needs_brackets ? "(" + text + ")" : text);
  }
  if (form == Form::sum) return join(parts, "");
  if (form == Form::product) return join(parts, "*");
  if (form == Form::floor_div) return join(parts, "/");
  if (form == Form::broadcast) return parts[0];  // the operands are nearly always equal
  return (form == Form::min ? "min(" : "max(") + join(parts, ",") + ")";
}

}  // namespace

Dim Dim::symbol(std::string label) { return Algebra::symbol(std::move(label), {0, kLargestSize}, {0, kLargestSize}); }

Dim Dim::input_symbol(std::string label) {
  return Algebra::symbol(std::move(label), {1, kLargestSize}, {0, kLargestSize});
}

Dim Dim::signed_symbol(std::string label) {
  constexpr DimBounds kAnything{-Algebra::kHuge, Algebra::kHuge};
  return Algebra::symbol(std::move(label), kAnything, kAnything);
}

int64_t Dim::refuse_symbolic() const { decline("a size must be fixed, but is {}", *this); }

const std::string& Dim::label() const {
  static const std::string none;
  return is_known() ? none : expression_->label;
}

int64_t Dim::low() const { return is_known() ? number_ : expression_->assumed.low; }

int64_t Dim::high() const { return is_known() ? number_ : expression_->assumed.high; }

Form Dim::form() const {
  if (is_known()) return Form::number;
  return expression_->terms.size() == 1 ? Form::product : expression_->form;
}

std::vector<Dim> Dim::operands() const {
  if (is_known()) return {};
  std::vector<Dim> result = expression_->operands;
  if (form() == Form::product) {
    const Term& term = expression_->terms[0];
    if (term.coefficient != 1) result.emplace_back(term.coefficient);
    for (const Atom factor : term.factors) result.push_back(Algebra::of(factor));
  } else {
    for (const Term& term : expression_->terms) result.push_back(Algebra::of(Polynomial{term}));
  }
  return result;
}

void Dim::collect_symbols(std::vector<Dim>& symbols) const {
  if (is_known()) return;
  for (const Atom atom : expression_->symbols) {
    const Dim symbol = Algebra::of(atom);
    if (std::find(symbols.begin(), symbols.end(), symbol) == symbols.end()) symbols.push_back(symbol);
  }
}

Dim Dim::substituted(const Bindings& bindings) const {
  if (is_known()) return *this;
  Bindings done;
  return substitute(*this, bindings, done);
}

size_t Dim::hash() const { return is_known() ? static_cast<size_t>(number_) : expression_->hash; }

std::string to_string(Dim dim) { return text_of(dim, 4); }

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const Dim dim : shape) {
    if (text.size() > 1) text += ',';
    text += to_string(dim);
  }
  text += ']';
  return text;
}

Dim product(const Shape& shape) {
  Dim result = 1;
  for (const Dim dim : shape) result = result * dim;
  return result;
}

bool is_known(const Shape& shape) {
  return std::all_of(shape.begin(), shape.end(), [](Dim dim) { return dim.is_known(); });
}

Ints to_ints(const Shape& shape) {
  require(is_known(shape), "sizes must be fixed, but are {}", shape);
  Ints sizes;
  sizes.reserve(shape.size());
  for (const Dim dim : shape) sizes.push_back(dim.value());
  return sizes;
}

Shape to_shape(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

int64_t element_count(const Ints& sizes) {
  int64_t count = 1;
  int64_t nonempty = 1;  // strides must not overflow either
  for (const int64_t size : sizes) {
    require(size >= 0, "the shape {} has a negative size", sizes);
    nonempty = checked_multiply(nonempty, std::max<int64_t>(size, 1));
    count *= size;
  }
  return count;
}

}  // namespace opfit
