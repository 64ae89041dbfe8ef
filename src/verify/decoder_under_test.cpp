#include "verify/decoder_under_test.h"

#include <algorithm>
#include <map>

#include "compile/kv_cache.h"
#include "formats/common/entry_point_file.h"
#include "formats/formats.h"
#include "ops/all.h"
#include "ops/block_quantized.h"
#include "runtime/builtin.h"

namespace opfit {
namespace {

std::unique_ptr<InferenceSession> load_model(RuntimeProcess& process, const ModelUnderTest& model,
                                             const Runtime& runtime, int threads) {
  if (runtime.is_builtin())
    return engine_session(model.imported.clone(), model.inputs.size(), !runtime.reference, threads);
  if (model.read_only && runtime.definition().is_in_python())
    return process.load_part(model.path, *model.read_only, model.frozen, runtime);
  return process.load(model.path, runtime, model.entry_point);
}

bool are_alike(const std::vector<Port>& ours, const std::vector<Port>& theirs) {
  const auto is_same_size = [](Dim a, Dim b) { return a == b || (!a.is_known() && !b.is_known()); };
  return std::ranges::equal(ours, theirs, [&](const Port& a, const Port& b) {
    return a.name == b.name &&
           std::ranges::equal(a.value.shape(), b.value.shape(), a.value.producer() ? may_equal : +is_same_size);
  });
}

}  // namespace

std::optional<DecoderUnderTest> DecoderUnderTest::of(const ModelUnderTest& model) {
  std::optional<TextInterface> interface = TextInterface::of(model.imported.graph, model.inputs);
  if (!interface || !interface->ports().logits) return std::nullopt;
  return DecoderUnderTest(model, *std::move(interface));
}

std::optional<DecoderUnderTest> DecoderUnderTest::counterpart(const ModelUnderTest& other) const {
  const Graph& ours = model_->imported.graph;
  const Graph& theirs = other.imported.graph;
  if (!are_alike(ours.inputs(), theirs.inputs()) || !are_alike(ours.outputs(), theirs.outputs())) return of(other);
  std::optional<TextInterface> interface = TextInterface::of(theirs, other.inputs, interface_.ports());
  return interface ? std::optional(DecoderUnderTest(other, *std::move(interface))) : std::nullopt;
}

std::optional<ModelUnderTest> DecoderUnderTest::prefill_model(const Runtime& runtime) const {
  if (!interface_.has_caches() || interface_.width() != 1) return std::nullopt;
  const auto suits = [&](const ModelUnderTest& candidate) {
    const std::optional<DecoderUnderTest> other = of(candidate);
    return other && other->interface_.width() > 1 && other->interface_.has_caches_like(interface_);
  };
  for (size_t i = 0; i < model_->entry_points.size() && runtime.definition().calls_entry_points; ++i) {
    if (model_->entry_points[i].empty()) continue;
    if (ModelUnderTest candidate = load_for_test(model_->path, {}, i + 1); suits(candidate)) return candidate;
  }
  const Exporter* exporter = format_of(model_->format()).exporter;
  const Path file = entry_point_file(model_->path, std::string(kPrefill));
  if (!exporter || !exporter->has_entry_point_files || !std::filesystem::exists(file)) return std::nullopt;
  ModelUnderTest candidate = load_for_test(file);
  return suits(candidate) ? std::optional(std::move(candidate)) : std::nullopt;
}

Decoder DecoderUnderTest::load(RuntimeProcess& process, const Runtime& runtime, int threads, const Progress& progress,
                               size_t expected_calls) const {
  Decoder::EntryPoint decode{interface_, with_progress(load_model(process, *model_, runtime, threads), progress,
                                                       model_->path.filename().string(), expected_calls)};
  const std::optional<ModelUnderTest> prefill = prefill_model(runtime);
  if (!prefill) return Decoder(std::move(decode));
  return Decoder(std::move(decode),
                 Decoder::EntryPoint{of(*prefill)->interface_, load_model(process, *prefill, runtime, threads)});
}

int DecoderUnderTest::weight_bits() const { return weight_bits_of(model_->imported); }

int weight_bits_of(const Model& imported) {
  constexpr int64_t kFairShare = 5;  // one in so many
  std::map<int, int64_t> counts;
  int64_t total = 0;
  const auto count = [&](const Tensor& weights) {
    const int bits = is_four_bit(weights.dtype()) ? 4 : 8 * byte_size(weights.dtype());
    counts[bits > 16 && imported.half_weights ? 16 : bits] += weights.count();
    total += weights.count();
  };
  for_each_node(imported.graph, [&](const Node& node) {
    if (node.as<Slice>()) return;  // of a causal mask, which may be many bytes but is no weights
    if (const BlockWeights* weights = node.is_core() ? block_weights_of(node.op) : nullptr) count(weights->codes());
    for (const Value x : node.inputs) {
      if (x && x.is_constant() && x.rank() >= 2 && x.dtype() != DType::boolean) count(x.constant());
    }
  });
  int64_t so_far = 0;
  for (const auto& [bits, number] : counts) {
    so_far += number;
    if (so_far * kFairShare >= total) return bits;
  }
  return 32;
}

bool DecoderUnderTest::uses_half() const {
  bool found = weight_bits() == 16;
  for_each_node(model_->imported.graph,
                [&](const Node& node) { found = found || (node.as<MatMul>() && node.output().is_half()); });
  return found;
}

bool DecoderUnderTest::rounds_activations() const {
  bool found = false;
  for_each_node(model_->imported.graph, [&](const Node& node) {
    const auto* cast = node.as<Cast>();
    const bool narrows = cast && node.input(0).is_float() && is_integer(cast->to) && byte_size(cast->to) <= 2;
    found = found || ((narrows || node.as<Quantize>()) && !node.input(0).is_constant());
  });
  return found;
}

}  // namespace opfit
