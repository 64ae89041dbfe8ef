// A framework's file is only read. Its reference is the framework, else another vendor's reader, else opfit's import.

#include <algorithm>

#include "runtime/builtin.h"
#include "verify/comparer.h"

namespace opfit {

std::unique_ptr<InferenceSession> Comparer::load_read_only(RuntimeProcess& process, const ModelUnderTest& model,
                                                           const Runtime& runtime) {
  // Noise that only the reference has was folded away, so it does not reach the outputs.
  const bool holds_noise = draws_noise(model) && draws_noise(tested_);
  if (runtime.is_builtin()) {
    return holds_noise ? engine_session(noise_.held(model.imported.clone()), model.inputs.size(), !runtime.reference)
                       : load_on_engine(model.read_only->clone(), model.path, !runtime.reference);
  }
  require(!holds_noise, "the model draws random numbers, which cannot be held equal on {}", runtime.name);
  if (runtime.definition().is_in_python())
    return process.load_part(model.path, *model.read_only, model.frozen, runtime);
  require(!model.is_edited, "{} runs only the file as it is", runtime.name);
  return process.load(model.path, runtime, model.entry_point);
}

bool Comparer::engine_gives_recorded_outputs() {
  ReferenceCalls own = calls_;
  for (ReferenceCall& call : own) call.inputs = call.reference_inputs;
  const IoMap identity = IoMap::identity(own.at(0).inputs.size(), own[0].expected.size());
  const std::vector<Tensors> got = replay(own, *load(reference_process(), reference_, {}));
  const Tolerance of_the_file{reference_.precision, reference_.has_real_numbers, options_.tolerance};
  return std::ranges::all_of(worst_differences(own, got, identity, outputs_, of_the_file),
                             [](const auto& worst) { return worst.first.is_within(); });
}

void Comparer::record_read_only() {
  const Runtime framework = Runtime::default_for(reference_.format(), true);
  if (framework.is_builtin()) return record_on(framework);
  const Comparison blank = recorded_;
  Strings causes;
  const auto records_on = [&](const Runtime& runtime) {
    try {
      record_on(runtime);
      return true;
    } catch (const Refusal& cause) {
      causes.emplace_back(cause.what());
      return false;
    }
  };
  if (records_on(framework)) return;
  own_runtime_failed_ = true;

  const std::string file = reference_.path.string();
  std::string dissenter;
  if (const std::optional<Runtime> other = Runtime::stand_in_for(reference_.format()); other && records_on(*other)) {
    // Where the engine lacks an op, the other reader is all that there is.
    if (if_it_runs([&] { return engine_gives_recorded_outputs(); }).value_or(true)) {
      recorded_.notes.push_back(fmt::format("{} read {}, because {}", other->name, file, causes[0]));
      return;
    }
    dissenter = other->name;
  }

  recorded_ = blank;
  record_on({});
  recorded_.notes.push_back(
      fmt::format("Only opfit's own import of {} could be the reference, because {}", file, join(causes, "; and ")));
  if (dissenter.empty()) return;
  // Other vendors' readers have faults too, so this one does not condemn the result.
  recorded_.conclusive = false;
  recorded_.warnings.push_back(
      fmt::format("{} gives other outputs for {} than opfit's import, so one of the two reads it wrongly; with {} "
                  "installed, that decides",
                  dissenter, file, framework.name));
}

}  // namespace opfit
