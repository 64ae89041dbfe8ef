#include "quantize/part_builder.h"

#include <algorithm>

#include "quantize/plan.h"

namespace opfit {
namespace {

constexpr size_t kMostRuns = 512;  // enough for the 133 keypoints of a whole body

// Splits the list into runs within which `continues(previous, next)` holds.
std::vector<Ints> stretches(const Ints& indices, const std::function<bool(int64_t, int64_t)>& continues) {
  std::vector<Ints> found;
  for (const int64_t index : indices) {
    if (found.empty() || !continues(found.back().back(), index)) found.emplace_back();
    found.back().push_back(index);
  }
  require(found.size() <= kMostRuns, "its parts alternate more than {} times", kMostRuns);
  return found;
}

}  // namespace

std::vector<PartBuilder::Run> PartBuilder::runs_of(Value x) {
  const Mixture& mixture = mixtures_.at(x);
  require(mixture.axis >= 0, "its parts do not lie along one axis");
  return runs_of(x, axis_range(0, std::ssize(mixture.owners)));
}

std::vector<PartBuilder::Run> PartBuilder::runs_of(Value x, const Ints& indices) {
  const Mixture& mixture = mixtures_.at(x);
  const Ints& owners = mixture.owners;
  std::vector<Run> runs;
  for (Ints& run : stretches(indices, [&](int64_t a, int64_t b) { return owners[a] == owners[b]; })) {
    const int64_t part = owners[run[0]];
    const Ints all = mixture.indices_of(part);
    for (int64_t& index : run) index = std::ranges::lower_bound(all, index) - all.begin();
    runs.push_back({sliced(part_of(x, part), mixture.axis, run), part});
  }
  return runs;
}

Value PartBuilder::elements_of(Value x, int axis, const Ints& indices) {
  const auto found = mixtures_.find(x);
  if (found == mixtures_.end() || found->second.parts.size() == 1) return sliced(x, axis, indices);
  if (found->second.axis != axis) {
    require(!found->second.is_uneven, "its parts lie along another axis");
    return sliced(x, axis, indices);
  }
  Values pieces;
  for (const Run& run : runs_of(x, indices)) pieces.push_back(run.value);
  return b_.concat(pieces, axis);
}

Value PartBuilder::sliced(Value x, int axis, const Ints& indices) {
  Values pieces;
  for (const Ints& run : stretches(indices, [](int64_t a, int64_t b) { return b == a + 1; }))
    pieces.push_back(b_.slice(x, axis, run[0], std::ssize(run)));
  return b_.concat(pieces, axis);
}

Value PartBuilder::part_of(Value x, int64_t part) {
  if (const auto known = built_[x].find(part); known != built_[x].end()) return known->second;
  require(mixtures_.contains(x), "its parts are not known");
  const Mixture& mixture = mixtures_.at(x);
  require(x.producer() != nullptr, "its parts come in one input");
  const Value result = computed_part(*x.producer(), part);
  const Node* maker = result.producer();
  if (maker != nullptr && !passes_values(*maker))
    seen_.try_emplace(result, Statistics{.low = mixture.parts[part].low, .high = mixture.parts[part].high});
  return built_[x][part] = result;
}

Value PartBuilder::computed_part(const Node& n, int64_t part) {
  require(mixtures_.contains(n.output()), "{} cannot be done by parts", n.op_name());
  const Mixture& mixture = mixtures_.at(n.output());
  const int axis = mixture.axis;
  Ints indices = mixture.indices_of(part);
  Shape shape = n.output().shape();
  shape[axis] = std::ssize(indices);
  const auto add = [&](const Op& op, const Values& inputs) {
    b_.set_sources(n.sources);
    return b_.add(op, inputs);
  };

  Values inputs;
  if (const auto* op = n.as<Concat>(); op && op->axis == axis) {
    int64_t start = 0;
    for (const Value x : n.inputs) {
      Ints own;
      for (const int64_t index : indices) {
        if (index >= start && index < start + x.dim(axis).value()) own.push_back(index - start);
      }
      if (!own.empty()) inputs.push_back(elements_of(x, axis, own));
      start += x.dim(axis).value();
    }
    return add(n.op, inputs);
  }
  if (n.as<Concat>() || is_elementwise_arithmetic(n)) {
    for (const Value x : n.inputs) inputs.push_back(x.dim(axis) == 1 ? x : elements_of(x, axis, indices));
    return add(n.op, inputs);
  }
  if (const auto* op = n.as<Slice>()) {
    Slice rest = *op;
    for (int64_t& index : indices) index = op->ranges[axis].start.value() + index * op->ranges[axis].step;
    rest.ranges[axis] = Range::whole(shape[axis]);
    return add(rest, {elements_of(n.input(0), axis, indices)});
  }
  const auto* reduce = n.as<Reduce>();
  require(passes_values(n) || (reduce && reduce->fn == ReduceFn::mean), "{} cannot be done by parts", n.op_name());
  inputs = n.inputs;
  inputs[0] = part_of(n.input(0), part);
  const Value result = add(n.as<Reshape>() ? Op(Reshape{shape}) : n.op, inputs);
  require(result.shape() == shape, "{} cannot be done by parts", n.op_name());
  return result;
}

}  // namespace opfit
