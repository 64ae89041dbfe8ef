#include "engine/program.h"
#include "ops/control.h"
#include "ops/movement.h"
#include "support/error.h"

namespace opfit::engine {
namespace {

constexpr int64_t kMostTrips = int64_t{1} << 22;  // ends a loop that would never end

Tensor stacked(const Tensors& trips, const Type& type, const Bindings& sizes) {
  if (trips.empty()) {
    Shape shape;
    for (const Dim size : type.shape) {
      const Dim bound = size.substituted(sizes);
      shape.push_back(shape.empty() || !bound.is_known() ? 0 : bound);
    }
    return Tensor::uninitialized(type.with_shape(shape));
  }
  Tensors parts;
  for (const Tensor& trip : trips) {
    Ints shape = trip.shape();
    shape.insert(shape.begin(), 1);
    parts.push_back(trip.reshaped(shape));
  }
  return Op(Concat{0}).run(parts)[0];
}

}  // namespace

Tensors run_if(const Program& then_body, const Program& else_body, const Tensors& inputs,
               const Engine::Observer& observe) {
  return (inputs[0].item() != 0 ? then_body : else_body).call({inputs.begin() + 1, inputs.end()}, observe);
}

Tensors run_loop(const Node& node, const Program& body, const Tensors& inputs, const Bindings& sizes,
                 const Engine::Observer& observe) {
  const size_t carried = node.as<Loop>()->carried;
  const int64_t most_trips = inputs[0].ints().at(0);
  bool goes_on = inputs[1].item() != 0;
  Tensors arguments(inputs.begin() + 1, inputs.end());  // the first becomes the iteration number
  std::vector<Tensors> scanned(node.outputs.size() - carried);
  for (int64_t trip = 0; goes_on && trip < most_trips; ++trip) {
    require(trip < kMostTrips, "the loop has not ended after {} trips", kMostTrips);
    arguments[0] = Tensor::of_ints({trip}).reshaped({});
    const Tensors results = body.call(arguments, observe);
    require(results.size() == 1 + node.outputs.size(), "the body gave {} results, not {}", results.size(),
            1 + node.outputs.size());
    goes_on = results[0].item() != 0;
    for (size_t i = 1; i <= carried; ++i) arguments[i] = results[i];
    for (size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(results[1 + carried + i]);
  }
  Tensors outputs(arguments.begin() + 1, arguments.begin() + 1 + static_cast<int64_t>(carried));
  for (const Tensors& trips : scanned) outputs.push_back(stacked(trips, node.outputs[outputs.size()].type(), sizes));
  return outputs;
}

}  // namespace opfit::engine
