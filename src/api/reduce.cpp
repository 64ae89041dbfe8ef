#include "opfit/reduce.h"

#include <algorithm>

#include "api/arguments.h"
#include "api/errors.h"
#include "data/npy.h"
#include "debug/command.h"
#include "debug/randomize_weights.h"
#include "debug/shrink.h"
#include "formats/formats.h"
#include "formats/model_files.h"
#include "runtime/arrays.h"
#include "support/platform/process.h"
#include "verify/comparer.h"
#include "verify/layer_name.h"
#include "verify/seeding/seeds.h"
#include "verify/seeding/sizes.h"

namespace opfit {
namespace {

std::string note_on_what_is_original() {
  std::string scales;  // those that are part of a type stay; elsewhere they are constants like any other
  for (const Format* format : formats()) {
    if (format->quantizes_in_types) scales += fmt::format("{}'s scales, ", format->dialect);
  }
  return fmt::format(
      "Weights and inputs are random. Names, indices, {}the options of custom ops, and constants that "
      "are uniform or have up to {} values are the original ones.",
      scales, kLargestSetting);
}

constexpr const char* kInputsSuffix = ".inputs.npz";
constexpr int kRandomizationsTried = 4;

using Symptom = std::function<bool(const Subgraph&)>;

void write_inputs(const Path& written, const Tensors& inputs, const Path& destination) {
  const Model model = read_model(written);  // a writer may have changed a name
  NamedTensors named;
  for (const Port& port : model.graph.inputs()) named.push_back({port.name, inputs.at(named.size())});
  write_npz(destination, named);
}

Subgraph without_weights(const Subgraph& subgraph, const Symptom& shows) {
  for (int seed = 0; seed < kRandomizationsTried; ++seed) {
    if (Subgraph copy = with_random_weights(subgraph, seed); shows(copy)) return copy;
  }
  decline("the fault does not show with other weights and inputs, so nothing was written; leave out --replace-weights");
}

// The part that is the same for both kinds of symptom.
ReduceResult reduce_to_files(const ReduceOptions& options, const GraphIndex& model,
                             const std::vector<ModelOnRuntime>& sources, std::string symptom, const Symptom& shows) {
  ReduceResult result{.symptom = std::move(symptom), .layers_before = std::ssize(model.layers())};
  StagedFiles files(options.output);
  const Symptom counting = [&](const Subgraph& subgraph) {
    ++result.trials;
    return shows(subgraph);
  };
  std::optional<Shrunk> shrunk = shrink(model, sources, counting);
  if (!shrunk) {
    decline("{}, but not on one call of the same layers written anew, so no smaller model can show it", result.symptom);
  }
  for (const Node* layer : shrunk->layers) result.layers.push_back(name_of(*layer));
  if (options.replace_weights) {
    shrunk->subgraph = without_weights(shrunk->subgraph, counting);
    result.notes.push_back(note_on_what_is_original());
  }

  exporter_of(model.format()).write(shrunk->subgraph.model, files);
  const std::string inputs = options.output + kInputsSuffix;
  write_inputs(files.close(), shrunk->subgraph.inputs, inputs);
  for (const Path& path : files.commit()) result.files.push_back(path.string());
  result.files.push_back(inputs);
  return result;
}

Tensors first_inputs(const ModelUnderTest& tested, const DataOptions& data) {
  if (!data.sources.empty()) return Samples(tested.inputs, data.sources, data.prepare, tensors_in_memory(data)).at(0);
  const std::optional<Bindings> sizes = usual_sizes(tested.imported.graph);
  require(sizes.has_value(), "found no input sizes at which the model runs; give them with --shape, or give --data");
  return seeded_inputs(tested.imported.graph, tested.inputs.size(), *sizes, 0);
}

ReduceResult reduce_for_command(const ReduceOptions& options, const ModelUnderTest& tested) {
  const ModelCommand command(options.command, options.verify.host.timeout.value_or(RuntimeProcess::kDefaultSeconds));
  const std::optional<Pattern> pattern = options.match.empty() ? std::nullopt : std::optional(Pattern(options.match));
  const GraphIndex model(tested.path, first_inputs(tested, options.verify.data));
  const auto run_on = [&](const Subgraph& subgraph) {
    const ScratchFolder folder;
    const Path path = write_subgraph(subgraph.model, folder.path(), "model");  // plain, for a {} within a shell's text
    write_inputs(path, subgraph.inputs, path.string() + kInputsSuffix);
    return command.run(path);
  };

  Values outputs = model.graph().output_values();
  std::erase_if(outputs, [](Value x) { return !x.producer(); });
  const CommandResult first = run_on(model.subgraph(outputs, {}));
  const auto prints_it = [&](const CommandResult& each) { return !pattern || pattern->is_in(each.printed); };
  require(prints_it(first), "`{}` does not print \"{}\" for {}, so there is nothing to reduce", command.text(),
          options.match, options.model);
  require(first.status != 0 || pattern, "`{}` does not fail on {}, so there is nothing to reduce", command.text(),
          options.model);

  RuntimeProcess process = make_runtime_process({.timeout = options.verify.host.timeout});
  const std::string how = first.timed_out ? "hangs" : fmt::format("ends with status {}", first.status);
  ReduceResult result = reduce_to_files(
      options, model, {{model, process, {}}, {model, process, Runtime::default_for(model.format(), true)}},
      fmt::format("`{}` {}", command.text(), how), [&](const Subgraph& subgraph) {
        const CommandResult now = run_on(subgraph);
        return now.status == first.status && now.timed_out == first.timed_out && prints_it(now);
      });
  if (!pattern) result.notes.emplace_back("Any failure with that status counted; --match holds it to one message.");
  return result;
}

ReduceResult reduce_for_runtimes(const ReduceOptions& options, const ModelUnderTest& tested) {
  const IoMap io_map = IoMap::identity(tested.inputs.size(), tested.outputs.size());
  Comparer comparer(tested, tested, io_map, options.verify);
  comparer.record();
  const Comparison whole = comparer.compare();
  require(!whole.match, "{} and {} agree on {}, so there is nothing to reduce", whole.tested.runtime,
          whole.reference.runtime, options.model);

  const GraphIndex model(tested.path, comparer.worst_call().inputs);
  const ModelOnRuntime on_reference = comparer.on_reference_runtime(model);
  const ModelOnRuntime on_tested = comparer.on_tested_runtime(model);
  const auto outputs_on = [&](const ModelOnRuntime& each, const Subgraph& subgraph) -> std::optional<Tensors> {
    try {
      return run_subgraph(subgraph, tested.path, each.process, each.runtime);
    } catch (const Refusal&) {
      return std::nullopt;
    }
  };
  const bool fails = !whole.failure.empty();
  const std::string symptom =
      fails ? whole.failure : fmt::format("{} differs from {}", whole.tested.runtime, whole.reference.runtime);
  return reduce_to_files(options, model, {on_reference}, symptom, [&](const Subgraph& subgraph) {
    const std::optional<Tensors> expected = outputs_on(on_reference, subgraph);
    if (!expected) return false;
    const std::optional<Tensors> got = outputs_on(on_tested, subgraph);
    if (fails || !got) return fails && !got;
    return !std::ranges::equal(*expected, *got, [&](const Tensor& want, const Tensor& have) {
      return difference(want, have, comparer.tolerance).is_within();
    });
  });
}

}  // namespace

ReduceResult reduce(const ReduceOptions& options) try {
  const VerifyOptions& verify = options.verify;
  const bool names_runtimes = !verify.on.empty() || !verify.against.empty() || !verify.host.via.empty();
  if (names_runtimes == !options.command.empty()) {
    bad_input("give either a command that fails, after --, or runtimes that differ, with --on, --against or --via");
  }
  if (names_runtimes && !options.match.empty()) bad_input("--match applies to what a command prints");
  const ModelUnderTest tested = load_for_test(options.model, parse_shapes(options.shapes));
  check_options(verify, tested.format(), tested.format());
  const Format& format = format_of(tested.format());
  if (!format.exporter)
    bad_input("reduce keeps a model's format, and opfit cannot write {}; convert it first", format.dialect);
  if (format_for_extension(options.output) != &format) {
    bad_input("reduce keeps a model's format, so the output should end in {}", format.extension);
  }
  protect_source(options.model, tested.imported, options.output);
  return names_runtimes ? reduce_for_runtimes(options, tested) : reduce_for_command(options, tested);
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
