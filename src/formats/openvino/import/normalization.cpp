#include "formats/openvino/import/converters.h"
#include "support/limits.h"

namespace opfit::openvino {
namespace {

Value scaled_and_shifted(Builder& b, Value x, Value scale, Value shift) {
  return b.plus(b.times(x, b.along_axis(scale, 1, x.rank())), b.along_axis(shift, 1, x.rank()));
}

Value over_root_of_squares(Builder& b, Value x, const Ints& axes, double epsilon) {
  return b.divide(x, b.unary(UnaryFn::sqrt, b.plus(b.reduce(ReduceFn::sum, b.times(x, x), axes), epsilon)));
}

Outcome import_batch_norm(Builder& b, const Node& n) {
  const bool data_comes_third = n.input(0).rank() == 1;  // the input order of the op's first version
  const Value x = n.input(data_comes_third ? 2 : 0);
  const Value deviation = b.unary(UnaryFn::sqrt, b.plus(n.input(4), n.attributes.number("epsilon")));
  const Value scale = b.divide(n.input(data_comes_third ? 0 : 1), deviation);
  return scaled_and_shifted(b, x, scale, b.minus(n.input(data_comes_third ? 1 : 2), b.times(n.input(3), scale)));
}

Outcome import_group_normalization(Builder& b, const Node& n) {
  const Value x = n.input(0);
  require_rank(x, 2, limits::kRank);
  const auto epsilon = static_cast<float>(n.attributes.number("epsilon"));
  const Value normal = normalized_groups(b, x, positive_attribute(n, "num_groups"), epsilon);
  return scaled_and_shifted(b, b.reshape(normal, x.shape()), n.input(1), n.input(2));
}

Outcome import_mvn(Builder& b, const Node& n) {
  const Value x = n.input(0);
  Ints axes = n.optional_input(1) ? axes_input(n, 1) : n.attributes.integers("reduction_axes", {});
  if (axes.empty() && !n.optional_input(1)) axes = axis_range(n.attributes.flag("across_channels") ? 1 : 2, x.rank());
  if (axes.empty()) return refuse("it has no axes to normalize over");
  const double epsilon = n.attributes.number("eps");
  const bool scales = n.attributes.flag("normalize_variance");
  if (scales && choice(n, "eps_mode", {"inside_sqrt", "outside_sqrt"}) == 0) {
    return b.add(Normalize{axes, static_cast<float>(epsilon)}, x);
  }
  const Value centred = b.minus(x, b.reduce(ReduceFn::mean, x, axes));
  if (!scales) return centred;
  const Value variance = b.reduce(ReduceFn::mean, b.times(centred, centred), axes);
  return b.divide(centred, b.plus(b.unary(UnaryFn::sqrt, variance), epsilon));
}

Outcome import_normalize_l2(Builder& b, const Node& n) {
  const Ints axes = axes_input(n, 1);
  if (axes.empty()) return refuse("it has no axes to normalize over");
  const double epsilon = n.attributes.number("eps");
  if (choice(n, "eps_mode", {"add", "max"}) == 0) return over_root_of_squares(b, n.input(0), axes, epsilon);
  return b.add(Normalize{axes, static_cast<float>(epsilon), Norm::l2}, n.input(0));
}

Outcome import_grn(Builder& b, const Node& n) {
  return over_root_of_squares(b, n.input(0), {1}, n.attributes.number("bias"));
}

Outcome import_lrn(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Ints axes = axes_input(n, 1);
  const Lrn op{positive_attribute(n, "size"), static_cast<float>(n.attributes.number("alpha")),
               static_cast<float>(n.attributes.number("beta")), static_cast<float>(n.attributes.number("bias"))};
  if (op.size % 2 == 0) return refuse("the size is {}; OpenVINO's devices disagree on even ones", op.size);
  if (axes == Ints{1}) return b.add(op, x);
  if (axes != axis_range(2, x.rank()))
    return refuse("the axes are {}; opfit supports the channels or all spatial axes", axes);
  const int count = x.rank() - 2;
  const Shape margins = spatial_shape(0, 0, Shape(count, op.size / 2), false);
  const Value mean =
      b.add(Pool{PoolFn::average, Ints(count, op.size), Window::unit(count)}, b.pad(b.times(x, x), margins, margins));
  return b.divide(x, b.binary(BinaryFn::pow, b.plus(b.times(mean, op.alpha), op.bias), op.beta));
}

}  // namespace

OpConverters normalization_converters() {
  return {{"BatchNormInference", import_batch_norm},
          {"GRN", import_grn},
          {"GroupNormalization", import_group_normalization},
          {"LRN", import_lrn},
          {"MVN", import_mvn},
          {"NormalizeL2", import_normalize_l2}};
}

}  // namespace opfit::openvino
