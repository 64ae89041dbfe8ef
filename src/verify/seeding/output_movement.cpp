#include "verify/seeding/output_movement.h"

#include <algorithm>
#include <cmath>

namespace opfit {
namespace {

ValueSet dependents_of_inputs(const Graph& graph) {
  const Values inputs = graph.input_values();
  ValueSet found(inputs.begin(), inputs.end());
  for (const Node* node : graph.nodes()) {
    if (std::ranges::any_of(node->inputs, [&](Value x) { return x && found.contains(x); })) {
      found.insert(node->outputs.begin(), node->outputs.end());
    }
  }
  return found;
}

int64_t non_finite_count(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return 0;
  return std::ranges::count_if(tensor.floats(), [](float value) { return !std::isfinite(value); });
}

}  // namespace

// Enough is many times the limit on a difference in float32, and twice that in low precision.
OutputMovement::OutputMovement(const ModelUnderTest& model, const Tensors& first)
    : model_(model), first_(first), enough_(model.precision == Precision::full ? 0.05 : 0.2) {
  const Graph& graph = model.imported.graph;
  const ValueSet dependent = dependents_of_inputs(graph);
  for (size_t i = 0; i < first.size(); ++i) {
    const bool can_move = is_computable(first[i].dtype()) && dependent.contains(graph.outputs().at(i).value);
    moved_.push_back(can_move ? 0 : 1);
  }
}

double OutputMovement::movement(size_t output, const Tensor& now) const {
  constexpr double kNegligible = 1e-4;
  if (now.shape() != first_[output].shape()) return 1;
  const Quantization quantization = is_integer(now.dtype()) ? model_.outputs.at(output).quantization : Quantization();
  const double slack = quantization.empty() ? kNegligible : 1.5 * quantization.scales[0];
  const std::vector<float> a = first_[output].with_quantization(quantization).floats();
  const std::vector<float> b = now.with_quantization(quantization).floats();
  double gaps = 0;
  double values = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (!std::isfinite(a[i]) || !std::isfinite(b[i])) continue;
    const double gap = std::abs(double{a[i]} - b[i]);
    const double size = std::max(std::abs(a[i]), std::abs(b[i]));
    gaps += gap > slack ? gap * gap : 0;
    values += size * size;
  }
  return gaps == 0 ? 0 : std::sqrt(gaps / values);
}

void OutputMovement::note(const Tensors& outputs) {
  for (size_t i = 0; i < moved_.size(); ++i) {
    if (moved_[i] < enough_) moved_[i] = std::max(moved_[i], movement(i, outputs[i]));
  }
}

bool OutputMovement::is_enough() const {
  return std::ranges::all_of(moved_, [&](double moved) { return moved >= enough_; });
}

bool OutputMovement::gains(const Tensors& outputs, double factor) const {
  bool gains = false;
  for (size_t i = 0; i < moved_.size(); ++i) {
    if (non_finite_count(outputs[i]) > non_finite_count(first_[i])) return false;
    gains = gains || (moved_[i] < enough_ && movement(i, outputs[i]) > factor * moved_[i]);
  }
  return gains;
}

}  // namespace opfit
