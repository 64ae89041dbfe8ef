#include "verify/simulated.h"

#include <algorithm>

#include "verify/against_source.h"
#include "verify/comparer.h"
#include "verify/generation.h"

namespace opfit {
namespace {

// Two sets of integer kernels may end as far from each other as each does from the source. So it is enough that the
// simulator ends as near to the source as the quantizer foresaw.
std::optional<Comparison> loss_if_as_foreseen(Comparer& comparer, const Compiled& compiled, const VerifyTask& task) {
  if (!compiled.quantization) return std::nullopt;
  const Comparison loss = comparer.loss(task.checks.tolerance);
  const bool is_near = loss.match && is_within_quantization_noise(comparer.loss(kInfinity), compiled.quantization,
                                                                  kSpreadOverKernels, 0);
  return is_near ? std::optional(loss) : std::nullopt;
}

}  // namespace

Comparison verify_on_simulator(const Compiled& compiled, const Path& written, const VerifyTask& task,
                               std::unique_ptr<InferenceSession> simulator) {
  constexpr int kUsualCalls = 4;  // one can take a minute
  const ModelUnderTest tested = load_for_test(written);
  // Where the caches changed their form, the source takes other inputs, so the file is compared with itself.
  const bool keeps_ports = compiled.cache_form == CacheForm::keep;
  VerifyOptions checks = for_single_calls(task.checks, tested, {task.source});
  if (!task.has_own_data || checks.samples == VerifyOptions().samples) checks.samples = kUsualCalls;
  checks.host.via.clear();
  checks.every_layer = false;
  CalibrationSamples calibration =
      task.has_own_data || !keeps_ports ? CalibrationSamples() : compiled.calibration_samples;
  calibration.count = std::min<size_t>(calibration.count, checks.samples);

  std::optional<ScratchFolder> folder;
  const ModelUnderTest reference =
      keeps_ports ? load_reference(compiled.reference, task.source, folder) : load_for_test(written);
  const IoMap io_map = keeps_ports ? compiled.io_map : IoMap::identity(tested.imported.graph);
  Comparer comparer(reference, tested, io_map, checks);
  comparer.are_files_known_to_agree = true;
  const bool is_compiled = simulator != nullptr;
  comparer.use_loaded(std::move(simulator));
  comparer.record(calibration);
  comparer.keep_first_calls(std::max(checks.samples, kUsualCalls));

  std::optional<Comparison> found = is_compiled ? loss_if_as_foreseen(comparer, compiled, task) : std::nullopt;
  if (!found) {
    const auto refer_to_result = [&] {
      if_it_runs([&] {
        comparer.use_engine_as_reference(tested.imported.clone(), SIZE_MAX);
        return true;
      });
    };
    if (compiled.lossy) refer_to_result();
    found = comparer.compare();
    if (!found->match) {
      if (!compiled.lossy) refer_to_result();  // the layers of one file need no pairing
      comparer.diagnose(*found);
      if (found->first_bad && task.command_that_avoids)
        found->first_bad->avoid = task.command_that_avoids(*found->first_bad);
    }
  }
  name_sides(*found, compiled, reference, task);
  return *std::move(found);
}

}  // namespace opfit
