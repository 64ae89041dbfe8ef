#include "verify/held_noise.h"

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "formats/common/control.h"
#include "formats/common/import_observer.h"
#include "formats/common/noise.h"
#include "formats/formats.h"
#include "legalize/legalize.h"
#include "verify/layers/model_on_runtime.h"

namespace opfit {
namespace {

// Hands out one stream of fixed uniform numbers after another. Normal noise takes two, as it does in OpenVINO IR.
class Streams {
 public:
  explicit Streams(bool are_distinct) : are_distinct_(are_distinct) {}

  // Replaces each Random of an imported graph.
  void hold(Graph& graph) {
    for (Node* node : graph.nodes()) {
      for (const Body& body : node->bodies) hold(*body.graph);
      const auto* op = node->as<Random>();
      if (op == nullptr) continue;
      Builder b;
      const Value first = next(b, op->shape);
      const bool is_normal = op->distribution == Distribution::normal;
      b.apply(graph, *node, is_normal ? normal_from_uniform(b, first, next(b, op->shape)) : first);
    }
  }

 private:
  // A lookup in a table, since every runtime does that exactly, and at any size.
  Value next(Builder& b, const Shape& shape) {
    constexpr int64_t kPeriod = 8191;  // a prime, so that the rows of a tensor differ
    std::mt19937 generator(are_distinct_ ? count_++ : 0);
    Floats table(kPeriod);
    for (float& value : table) value = static_cast<float>(generator() >> 8) * 0x1p-24F;
    const Value places = b.binary(BinaryFn::floor_mod, b.iota(product(shape)), static_cast<double>(kPeriod));
    return b.reshape(b.gather(b.constant(Tensor::of_floats(table)), places, 0), shape);
  }

  bool are_distinct_;
  uint32_t count_ = 0;
};

struct Census {
  int streams = 0;
  bool is_in_body = false;
};

Census census_of(const Graph& graph) {
  Census census;
  for (const Node* node : graph.nodes()) {
    if (const auto* op = node->as<Random>()) census.streams += op->distribution == Distribution::normal ? 2 : 1;
    for (const Body& body : node->bodies) {
      const int inner = census_of(*body.graph).streams;
      census.streams += inner;
      census.is_in_body = census.is_in_body || inner > 0;
    }
  }
  return census;
}

struct KnownInput {
  Type type;
  Tensor constant;
};

using RandomLayers = std::map<const Source*, std::vector<KnownInput>>;

// The layers that are imported as a Random which matters to the outputs, with what importing found out about their
// inputs.
RandomLayers find_random_layers(Graph& entry_point, Dialect format) {
  for_each_graph(entry_point, [](Graph& graph) {  // layers of an inlined function may share a source
    for (Node* node : graph.nodes()) node->sources = {std::make_shared<Source>(Problem::at(*node, {}).layer)};
  });
  RandomLayers all;
  const ImportObserver observer([&](const Node& node) {
    if (node.sources.empty()) return;
    std::vector<KnownInput>& inputs = all[node.sources[0].get()] = {};
    for (const Value x : node.inputs) inputs.push_back(x ? KnownInput{x.type(), x.data().constant} : KnownInput{});
  });
  Model imported{.graph = entry_point.clone(), .origin = format};
  importer_of(format).import_ops(imported, {});
  RandomLayers found;
  for_each_node(imported.graph, [&](const Node& node) {
    if (node.as<Random>()) found.insert(all.extract(node.sources.at(0).get()));
  });
  return found;
}

// A model of the one layer. It takes those of the layer's inputs that are not constant, and adds them to `arguments`.
Model model_of(const Node& layer, const std::vector<KnownInput>& known, Values& arguments) {
  Builder b;
  Values inputs;
  for (size_t i = 0; i < layer.inputs.size(); ++i) {
    const Value x = layer.inputs[i];
    if (!x) {
      inputs.emplace_back();
      continue;
    }
    const DType dtype = x.dtype() == DType::unknown ? known[i].type.dtype : x.dtype();  // importing widens IR's float16
    if (known[i].constant) {
      inputs.push_back(b.constant(known[i].constant.cast(dtype)));
      continue;
    }
    inputs.push_back(b.input(with_new_symbols(known[i].type.with_dtype(dtype)), fmt::format("input_{}", i)));
    arguments.push_back(x);
  }
  return {.graph = b.finish(b.copy(layer, inputs)), .origin = layer.dialect};
}

// Imports the model, holds its noise and lowers it again.
void hold_by_converting(Model& model, Streams& streams, int opset = 0) {
  const Format& format = format_of(model.origin);
  Problems problems = importer_of(model.origin).import_ops(model, {});
  if (problems.empty()) {
    streams.hold(model.graph);
    problems = legalize_and_lower(model, format, {.lowering = {.opset = opset}}).blocked;
  }
  if (!problems.empty()) decline("its noise cannot be held equal: {}", problems[0].reason);
}

class OpsetTooOld : public std::exception {};

void hold_layer(Graph& graph, Node& layer, const std::vector<KnownInput>& known, Streams& streams) {
  Values arguments;
  Model stand_in = model_of(layer, known, arguments);
  const Opsets* opsets = exporter_of(layer.dialect).opsets;
  hold_by_converting(stand_in, streams, opsets != nullptr ? std::max(layer.version, opsets->oldest) : 0);
  if (opsets != nullptr && layer.version < opsets->oldest && !opsets->backdate(stand_in.graph, layer.version)) {
    throw OpsetTooOld();
  }
  Builder b;
  const Values results = b.translate(
      stand_in.graph, arguments, [](Builder& into, const Node& node, const Values& in) { return into.copy(node, in); });
  b.supersede(graph, layer, results);
}

void hold_layers(Graph& graph, const RandomLayers& layers, Streams& streams) {
  for (Node* node : graph.nodes()) {
    for (const Body& body : node->bodies) hold_layers(*body.graph, layers, streams);
    if (const auto found = layers.find(node->sources.at(0).get()); found != layers.end()) {
      hold_layer(graph, *node, found->second, streams);
    }
  }
}

class HeldSession : public InferenceSession {
 public:
  HeldSession(std::unique_ptr<InferenceSession> copy, std::unique_ptr<InferenceSession> original, bool is_as_read)
      : copy_(std::move(copy)), original_(std::move(original)), is_as_read_(is_as_read) {}

  std::string description() const override {
    return copy_->description() + " with the noise held equal" + (is_as_read_ ? "" : ", after opfit raised its opset");
  }

  Tensors run(const Tensors& inputs) override {
    if (const std::unique_ptr<InferenceSession> once = std::move(original_)) once->run(inputs);
    return copy_->run(inputs);
  }

  void reset() override { copy_->reset(); }

 private:
  std::unique_ptr<InferenceSession> copy_;
  std::unique_ptr<InferenceSession> original_;
  bool is_as_read_;
};

}  // namespace

struct HeldNoise::Copies {
  std::list<ScratchFolder> folders;
  std::map<Path, Path> paths;
  std::set<Path> converted;  // models whose opset lacks the ops that fixed noise of a dynamic size needs
};

// Where a loop was unrolled or a branch left out, places no longer tell which layers belong together.
HeldNoise::HeldNoise(const Graph& reference, const Graph& tested) : copies_(std::make_unique<Copies>()) {
  const Census before = census_of(reference);
  const Census after = census_of(tested);
  has_noise_ = before.streams + after.streams > 0;
  is_paired_ = before.streams == after.streams || !(before.is_in_body || after.is_in_body);
}

HeldNoise::~HeldNoise() = default;

Path HeldNoise::copy_of(const Path& model) {
  if (!has_noise_) return model;
  if (const auto made = copies_->paths.find(model); made != copies_->paths.end()) return made->second;
  Model copy = read_model(model);
  std::vector<Graph*> entry_points{&copy.graph};
  for (const Body& entry_graph : copy.entry_points) entry_points.push_back(entry_graph.graph.get());
  bool is_changed = false;
  for (Graph* graph : entry_points) {
    const RandomLayers layers = find_random_layers(*graph, copy.origin);
    Streams streams(is_paired_);
    try {
      hold_layers(*graph, layers, streams);
    } catch (const OpsetTooOld&) {
      copy = read_model(model);
      hold_by_converting(copy, streams = Streams(is_paired_));
      copies_->converted.insert(model);
    }
    is_changed = is_changed || !layers.empty();
  }
  return copies_->paths[model] =
             is_changed ? write_subgraph(copy, copies_->folders.emplace_back().path(), model) : model;
}

std::unique_ptr<InferenceSession> HeldNoise::load(const Path& model, bool tries_original, const Loader& load_file) {
  const Path copy = copy_of(model);
  if (copy == model) return load_file(model);
  std::unique_ptr<InferenceSession> original = tries_original ? load_file(model) : nullptr;
  return std::make_unique<HeldSession>(load_file(copy), std::move(original), !copies_->converted.contains(model));
}

Model HeldNoise::held(Model model) const {
  Streams(is_paired_).hold(model.graph);
  return model;
}

}  // namespace opfit
