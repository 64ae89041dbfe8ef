#include "verify/replay.h"

namespace opfit {

std::vector<Tensors> replay(const ReferenceCalls& calls, InferenceSession& session) {
  std::vector<Tensors> outputs;
  for (const ReferenceCall& call : calls) {
    if (call.resets) session.reset();
    outputs.push_back(session.run(call.inputs));
  }
  return outputs;
}

std::vector<std::pair<Difference, size_t>> worst_differences(const ReferenceCalls& calls,
                                                             const std::vector<Tensors>& got, const IoMap& io_map,
                                                             const std::vector<OutputSpec>& outputs,
                                                             const Tolerance& tolerance) {
  const auto rank = [](const Difference& each) { return std::pair(each.badness(), each.largest); };
  std::vector<std::pair<Difference, size_t>> worst;
  for (size_t place = 0; place < calls.size(); ++place) {
    const std::vector<Difference> found =
        differences(outputs, calls[place].expected, io_map.to_reference_outputs(got.at(place)), tolerance);
    for (size_t i = 0; i < found.size(); ++i) {
      if (i == worst.size()) worst.emplace_back(found[i], place);
      if (rank(found[i]) > rank(worst[i].first)) worst[i] = {found[i], place};
    }
  }
  return worst;
}

}  // namespace opfit
