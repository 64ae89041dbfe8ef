#include "legalize/rewrites/parts.h"

// Spatial ops in the other layout, or with two spatial axes in place of one.
namespace opfit {
namespace {

// Applies `change` to the data and the weights, which have the same layout, but not to the bias.
Values with_spatial_inputs(const Node& n, const std::function<Value(Value)>& change) {
  Values inputs = n.inputs;
  for (size_t i = 0; i < inputs.size() && i < 2; ++i) inputs[i] = change(inputs[i]);
  return inputs;
}

template <class Spatial>
Outcome change_layout(Builder& b, const Spatial& op, const Node& n) {
  const int rank = n.output().rank();
  const Perm p = op.channels_last ? Perm::to_channels_first(rank) : Perm::to_channels_last(rank);
  Spatial other = op;
  other.channels_last = !op.channels_last;
  const Values inputs = with_spatial_inputs(n, [&](Value x) { return b.transpose(x, p); });
  return b.transpose(b.add(other, inputs, n.result_encoding()), p.inverse());
}

template <class T>
void prepend(std::vector<T>& list, std::type_identity_t<T> item) {
  list.insert(list.begin(), item);
}

template <class Spatial>
Outcome add_unit_height(Builder& b, const Spatial& op, const Node& n) {
  if (n.output().rank() != 3) return Outcome::no_match();
  Spatial planar = op;
  if constexpr (requires { op.window; }) {
    prepend(planar.window.strides, 1);
    prepend(planar.window.dilations, 1);
    prepend(planar.window.before, 0);
    prepend(planar.window.after, 0);
  }
  if constexpr (requires { op.kernel; }) prepend(planar.kernel, 1);
  if constexpr (requires { op.sizes; }) {
    prepend(planar.sizes, 1);
    if (!op.scales.empty()) prepend(planar.scales, 1);
  }
  const int axis = first_spatial_axis(op.channels_last);
  const Values inputs = with_spatial_inputs(n, [&](Value x) { return b.unsqueeze(x, {axis}); });
  return b.squeeze(b.add(planar, inputs, n.result_encoding()), {axis});
}

}  // namespace

Rewrites layout_rewrites() {
  constexpr std::string_view kChangeLayout = "change-layout";
  constexpr std::string_view kLift = "add-unit-height";
  return {
      rewrite<Conv, change_layout<Conv>>(kChangeLayout, Fidelity::bit_exact),
      rewrite<ConvTranspose, change_layout<ConvTranspose>>(kChangeLayout, Fidelity::bit_exact),
      rewrite<Pool, change_layout<Pool>>(kChangeLayout, Fidelity::bit_exact),
      rewrite<Resize, change_layout<Resize>>(kChangeLayout, Fidelity::bit_exact),
      rewrite<Lrn, change_layout<Lrn>>(kChangeLayout, Fidelity::bit_exact),
      rewrite<DepthToSpace, change_layout<DepthToSpace>>(kChangeLayout, Fidelity::bit_exact),
      rewrite<SpaceToDepth, change_layout<SpaceToDepth>>(kChangeLayout, Fidelity::bit_exact),
      rewrite<Conv, add_unit_height<Conv>>(kLift, Fidelity::bit_exact),
      rewrite<ConvTranspose, add_unit_height<ConvTranspose>>(kLift, Fidelity::bit_exact),
      rewrite<Pool, add_unit_height<Pool>>(kLift, Fidelity::bit_exact),
      rewrite<Resize, add_unit_height<Resize>>(kLift, Fidelity::bit_exact),
      rewrite<Lrn, add_unit_height<Lrn>>(kLift, Fidelity::bit_exact),
  };
}

}  // namespace opfit
