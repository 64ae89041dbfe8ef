#include "debug/randomize_weights.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "formats/formats.h"
#include "verify/layers/similarity.h"

namespace opfit {
namespace {

using Random = std::mt19937_64;

Tensor uniform(const Type& type, double low, double high, Random& random) {
  Tensor values = Tensor::uninitialized(DType::float64, to_ints(type.shape));
  for (double& value : values.writable<double>()) {
    value = low + (high - low) * static_cast<double>(random() >> 11) * 0x1p-53;
    if (!is_float(type.dtype)) value = std::round(value);
  }
  return values.cast(type.dtype);
}

bool holds_numbers(const Type& type) {
  return is_float(type.dtype) || type.is_quantized() || (is_integer(type.dtype) && byte_size(type.dtype) <= 2);
}

// A quantized bias whose type does not say so.
bool is_bias(Value x) {
  return x.dtype() == DType::int32 &&
         std::ranges::any_of(
             x.users(),
             [](const Node* user) { return user->type == "DequantizeLinear" || has_weights_to_apply(*user); }) &&
         std::ranges::all_of(x.users(),
                             [](const Node* user) { return importer_of(user->dialect).has_plain_int32_biases; });
}

// Uniform noise with about the same mean and spread, within the same range.
Tensor random_like(const Tensor& tensor, Random& random) {
  if (tensor.count() <= kLargestSetting) return tensor;
  const TensorSummary old(tensor.with_quantization({}).cast(DType::float32));
  if (old.is_uniform()) return tensor;
  const double reach = std::sqrt(3 * std::max(old.root_mean_square * old.root_mean_square - old.mean * old.mean, 0.0));
  return uniform(tensor.type(), std::max(old.mean - reach, old.lowest), std::min(old.mean + reach, old.highest), random)
      .with_quantization(tensor.quantization());
}

void randomize_weights(Node& layer, ValueSet& done, Random& random) {
  for (const Value x : layer.inputs) {
    if (!x || !x.is_constant() || !(holds_numbers(x.type()) || is_bias(x)) || !done.insert(x).second) continue;
    const Tensor replacement = random_like(x.constant(), random);
    if (replacement.shares_elements_with(x.constant())) continue;
    x.data().constant = replacement;
    x.data().extras = {};  // which may hold the same values in a sparse form
  }
  for (const Attribute& attribute : Attributes(layer.attributes)) {
    const Tensor* tensor = std::get_if<Tensor>(&attribute.value);
    if (!tensor || !importer_of(layer.dialect).has_weights_in_attributes || !holds_numbers(tensor->type())) continue;
    layer.attributes.set({attribute.name, random_like(*tensor, random)});
  }
}

}  // namespace

Subgraph with_random_weights(const Subgraph& subgraph, int seed) {
  Random random(seed);
  Subgraph copy{subgraph.model.clone(), subgraph.inputs};
  importer_of(copy.model.origin).remove_annotations(copy.model);
  ValueSet done;
  for_each_graph(copy.model.graph, [&](Graph& graph) {
    for (Node* layer : graph.nodes()) randomize_weights(*layer, done, random);
  });
  for (Tensor& input : copy.inputs) {
    if (holds_numbers(input.type())) input = random_like(input, random);
  }
  return copy;
}

Tensor noise_of(const Type& type) {
  Random random(0);
  if (is_float(type.dtype)) return uniform(type, 0, 1, random);
  return holds_numbers(type) ? uniform(type, 0, 100, random) : Tensor::zeros(type.dtype, to_ints(type.shape));
}

}  // namespace opfit
