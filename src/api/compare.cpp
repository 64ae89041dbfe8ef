#include "opfit/compare.h"

#include "advice/remedies.h"
#include "api/arguments.h"
#include "api/encoder.h"
#include "api/errors.h"
#include "api/parse_options.h"
#include "api/request.h"
#include "formats/formats.h"
#include "scaling/stated_preparation.h"
#include "verify/comparer.h"
#include "verify/generation.h"
#include "verify/port_pairing.h"

namespace opfit {
namespace {

// Sizes that only the tested model fixes hold for the reference too.
std::vector<FixedShape> shapes_for(const ModelUnderTest& reference, const ModelUnderTest& tested, const IoMap& io_map) {
  std::vector<FixedShape> shapes;
  for (size_t i = 0; i < io_map.inputs.size(); ++i) {
    const PortChange& change = io_map.inputs[i];
    const InputSpec& own = reference.inputs[i];
    const Type& other = tested.inputs[change.index].type;
    if (!other.ranked) continue;
    Shape shape = change.perm ? change.perm->inverse().apply(other.shape) : other.shape;
    if (own.type.ranked &&
        !std::equal(shape.begin(), shape.end(), own.type.shape.begin(), own.type.shape.end(), may_equal)) {
      decline("the input \"{}\" is {} in {}, but {} in {}", own.name, own.type, reference.path.string(), other,
              tested.path.string());
    }
    if (own.type.is_static()) continue;
    FixedShape& fixed = shapes.emplace_back(FixedShape{own.name});
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Dim size = own.type.ranked ? unify(own.type.shape[axis], shape[axis]) : shape[axis];
      fixed.sizes.push_back(size.is_known() ? size.value() : -1);
    }
  }
  return shapes;
}

// The command that rewrites the model without the op or layer that its runtime gets wrong; empty if there is none.
Strings command_that_repairs(const BadLayer& bad, const CompareOptions& options, const Format& format) {
  if (!format.exporter) return {};
  const ConvertOptions flags{
      .model = options.reference,
      .output = Path(options.reference).stem().string() + "_fixed" + std::string(format.extension),
      .edit = {.shapes = options.shapes}};
  const Model source = read_model(flags.model);
  const Request request = parse_request(flags, parse_target(flags), source);
  return command_that_avoids(bad, {source, request.target, request.command_for}, request.options);
}

// Nothing unless these are decoders that single calls cannot judge.
std::optional<Comparison> compare_by_generating(const ModelUnderTest& reference, const ModelUnderTest& tested,
                                                const VerifyOptions& checks, const std::vector<Path>& files) {
  const auto decoders = GenerationComparer::between(reference, tested, checks, files);
  if (!decoders) return std::nullopt;
  const bool is_lossy = decoders->is_coarser();
  if ((!is_lossy && decoders->suits_single_calls()) || !decoders->record(is_lossy)) return std::nullopt;
  Comparison comparison = is_lossy ? decoders->loss() : decoders->compare();
  if (checks.every_layer && decoders->has_same_ports()) {
    const IoMap io_map = pair_ports(reference, tested);
    Comparer comparer(reference, tested, io_map, for_single_calls(checks, tested, files));
    comparer.record();
    Comparison single_calls = comparer.compare();
    comparer.diagnose(single_calls);
    comparison.layers = std::move(single_calls.layers);
    comparison.layer_limit = single_calls.layer_limit;
  }
  return comparison;
}

}  // namespace

Comparison compare(const CompareOptions& options) try {
  std::vector<FixedShape> shapes = parse_shapes(options.shapes);
  ModelUnderTest reference = load_for_test(options.reference, shapes);
  const std::optional<ModelUnderTest> other =
      options.model.empty() ? std::nullopt : std::optional(load_for_test(options.model));
  const ModelUnderTest& tested = other ? *other : reference;
  check_options(options.verify, reference.format(), tested.format());
  VerifyOptions checks = options.verify;
  if (!checks.data.encoder.empty())
    encode_sources(checks.data, checks.data.sources, tested, {.most_samples = static_cast<size_t>(checks.samples)});
  const std::vector<Path> files{reference.path, tested.path};
  if (std::optional<Comparison> found = compare_by_generating(reference, tested, checks, files)) return *found;

  const IoMap io_map = pair_ports(reference, tested);
  if (other) {
    const std::vector<FixedShape> implied = shapes_for(reference, tested, io_map);
    shapes.insert(shapes.end(), implied.begin(), implied.end());
    if (!implied.empty()) reference = load_for_test(options.reference, shapes);
  }

  const StatedPreparation stated = stated_preparation(tested, checks.data);
  checks.data.prepare = stated.prepare;
  Comparer comparer(reference, tested, io_map, for_single_calls(checks, tested, files));
  comparer.record();
  Comparison comparison = comparer.compare();
  comparison.inputs.insert(comparison.inputs.begin(), stated.notes.begin(), stated.notes.end());
  comparer.diagnose(comparison);
  if (!other && comparison.first_bad)
    comparison.first_bad->avoid = command_that_repairs(*comparison.first_bad, options, format_of(tested.format()));
  compare_further_entry_points(reference, tested, options.verify, false, comparison);
  if (const auto decoders = GenerationComparer::between(reference, tested, checks, files)) decoders->add_to(comparison);
  if (!other && comparer.ran_both_on_one_runtime()) {
    comparison.conclusive = false;
    comparison.warnings.emplace_back(
        "one runtime ran both sides, which shows nothing; name two with --on and --against");
  }
  return comparison;
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
