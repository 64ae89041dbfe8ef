#pragma once

#include "verify/layers/pairing.h"

namespace opfit {

// What rounding may do to one layer's result.
struct LayerLimits {
  bool by_norm = false;
  double wrong = 0;            // a layer alone that is further off is at fault
  double harmless = 0;         // one that is nearer is not, whatever the model makes of it
  double cancellation = 1e-3;  // a result this much smaller than its inputs is mostly their rounding

  static LayerLimits between(const ModelUnderTest& reference, const ModelUnderTest& tested,
                             std::optional<double> tolerance, bool is_simulated = false);
};

struct Fault {
  enum class Cause : uint8_t { alone, fused, fails };

  Cause cause = Cause::alone;
  Value tensor;
  const Node* layer = nullptr;
  Layers layers;
  Layers reference_layers;
  Gap gap;
};

struct Measured {
  std::optional<double> error;
  std::optional<double> alone;
};

// Looks for the first layer of the tested model that is at fault. Each cut has one output, so that the runtime fuses
// what comes before it as it does in the whole model.
class LayerSearch {
 public:
  LayerSearch(const ModelOnRuntime& reference, const ModelOnRuntime& tested, Counterparts counterparts,
              LayerLimits limits);

  std::optional<Fault> first_wrong();    // nothing if every layer is right alone, so that only rounding has added up
  std::optional<Fault> first_failing();  // for a model that does not run
  void measure_every_layer(bool also_accumulated = true);

  const Values& paired() const { return points_; }  // in order
  const ValueMap<Measured>& measured() const { return measured_; }
  bool differs_in_one_call() const { return differs_in_one_call_; }

 private:
  Feed expected(const Values& tensors) const;
  Feed as_inputs(const Values& tensors, const Feed& expected) const;
  Gap gap_at(Value x, const Feed& expected, const Feed& got, const Values& inputs) const;
  Gap gap_of_cut(Value x);
  Gap gap_of_subgraph(Value x, const ValueSet& given, bool split = false) const;
  ValueSet given_without(const Values& joined) const;
  std::optional<Fault> fused_fault(Value x, double limit) const;
  std::optional<Fault> fault_among_all(Value output, double output_error, double limit);
  Fault fault(Fault::Cause cause, Value x, const ValueSet& given, Gap gap) const;

  const ModelOnRuntime& reference_;
  const ModelOnRuntime& tested_;
  Counterparts counterparts_;
  LayerLimits limits_;
  Values points_;
  ValueSet all_points_;
  ValueMap<Measured> measured_;
  bool has_measured_all_ = false;
  bool differs_in_one_call_ = false;
};

}  // namespace opfit
