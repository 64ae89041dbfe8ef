#include "passes/edit/real_port.h"

#include <algorithm>

namespace opfit {

Encoding encoding_of_input(Value input) {
  if (input.is_quantized() || input.users().empty()) return input.encoding();
  const Node& first = *input.users()[0];
  const bool all_agree = std::ranges::all_of(
      input.users(), [&](const Node* user) { return user->as<Reinterpret>() && user->op == first.op; });
  return all_agree ? first.output().encoding() : input.encoding();
}

Value with_its_scale(Value output) {
  return output.made_by<Reinterpret>() && !output.is_quantized() ? output.producer()->input(0) : output;
}

Encoding encoding_of_output(Value output) { return with_its_scale(output).encoding(); }

Value stored_as_input(Builder& b, Value x, Value input) {
  const Value stored = b.convert(x, encoding_of_input(input));
  return stored.encoding() == input.encoding() ? stored : b.add(Reinterpret{}, stored);
}

}  // namespace opfit
