#include "verify/replay.h"

#include <algorithm>

namespace opfit {
namespace {

double badness(const Difference& difference) {
  return difference.error == 0 ? 0 : difference.error / std::max(difference.limit, 1e-30);
}

}  // namespace

std::vector<std::pair<Difference, size_t>> worst_differences(const Trials& trials, Runner& runner, const Bridge& bridge,
                                                             const std::vector<OutputSpec>& outputs,
                                                             const Tolerance& tolerance) {
  std::vector<std::pair<Difference, size_t>> worst;
  for (size_t place = 0; place < trials.size(); ++place) {
    const Trial& trial = trials[place];
    if (trial.resets) runner.reset();
    const Tensors got = bridge.to_reference_outputs(runner.run(trial.inputs));
    const std::vector<Difference> found = differences(outputs, trial.expected, got, tolerance);
    for (size_t i = 0; i < found.size(); ++i) {
      if (i == worst.size()) worst.emplace_back(found[i], place);
      const auto rank = [](const Difference& each) { return std::pair(badness(each), each.largest); };
      if (rank(found[i]) > rank(worst[i].first)) worst[i] = {found[i], place};
    }
  }
  return worst;
}

}  // namespace opfit
