#pragma once

#include <optional>
#include <unordered_map>

#include "support/text.h"

namespace opfit {

class Bindings;

// The size of an axis: a number, or a polynomial in symbols, with floor division, minimum and maximum. Cheap to copy.
// Arithmetic that overflows 64 bits, or divides by zero, throws a Refusal.
class Dim {
 public:
  enum class Form : uint8_t { number, symbol, sum, product, floor_div, min, max, broadcast };
  struct Expression;

  constexpr Dim(int64_t number = 0) : number_(number) {}

  // Each call makes a new symbol. The label is only for messages and files: two symbols may share one.
  static Dim symbol(std::string label = {});         // a size that may be 0
  static Dim input_symbol(std::string label = {});   // a model input's size: low() takes it to be at least 1
  static Dim signed_symbol(std::string label = {});  // any integer

  bool is_known() const { return expression_ == nullptr; }
  bool is_symbol() const { return form() == Form::symbol; }
  int64_t value() const { return is_known() ? number_ : refuse_symbolic(); }
  const std::string& label() const;

  int64_t low() const;  // bounds over all values of the symbols, taking input sizes to be at least 1
  int64_t high() const;

  Form form() const;
  std::vector<Dim> operands() const;  // of a sum, product, floor_div, min, max or broadcast
  void collect_symbols(std::vector<Dim>& symbols) const;
  Dim substituted(const Bindings& bindings) const;  // unbound symbols stay
  size_t hash() const;

  // True if both simplify to the same expression. Sizes that compare unequal may still be equal at run time.
  bool operator==(const Dim& other) const = default;

 private:
  friend struct Algebra;
  [[noreturn]] int64_t refuse_symbolic() const;  // throws a Refusal

  int64_t number_ = 0;
  const Expression* expression_ = nullptr;
};

using Shape = std::vector<Dim>;

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator-(Dim a);
Dim operator*(Dim a, Dim b);
Dim floor_div(Dim a, Dim b);
Dim ceil_div(Dim a, Dim b);
Dim floor_mod(Dim a, Dim b);
Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
Dim broadcast(Dim a, Dim b);  // NumPy's rule; refuses two known sizes that are incompatible

bool may_equal(Dim a, Dim b);  // false only for two different numbers
Dim unify(Dim a, Dim b);       // of two sizes that must be equal, the more specific; refuses if they cannot be equal
std::optional<bool> is_less(Dim a, Dim b);  // nullopt unless the answer is the same for all inputs, even empty
std::optional<bool> is_equal(Dim a, Dim b);
std::string to_string(Dim dim);
std::string to_string(const Shape& shape);

Dim product(const Shape& shape);
bool is_known(const Shape& shape);
Ints to_ints(const Shape& shape);  // refuses where a size is not known
Shape to_shape(const Ints& sizes);
int64_t element_count(const Ints& sizes);  // refuses a negative size and an overflow

struct DimHash {
  size_t operator()(Dim dim) const { return dim.hash(); }
};

// Maps symbols to the sizes that replace them.
class Bindings : public std::unordered_map<Dim, Dim, DimHash> {};

}  // namespace opfit
