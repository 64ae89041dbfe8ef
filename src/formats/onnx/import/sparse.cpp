#include "formats/onnx/import/sparse.h"

#include <algorithm>
#include <map>

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "formats/onnx/onnx.h"
#include "ops/sparse.h"

namespace opfit::onnx {
namespace importing {
namespace {

constexpr std::string_view kIndices = "indices";

// Attributes that only tune NVIDIA's int8 engine and its GPU launches. They are ignored: the weights are stored as
// floats, and a float run does not need them.
const Strings kHints = {"precision",
                        "output_precision",
                        "input_dynamic_range",
                        "weight_dynamic_ranges",
                        "input0_dynamic_range",
                        "input1_dynamic_range",
                        "fixed_launch_points",
                        "output_bound"};

bool is_among(std::string_view name, const Strings& names) { return std::ranges::find(names, name) != names.end(); }

bool is_op(const Node& n, std::initializer_list<std::string_view> types) {
  return n.dialect == kDialect && n.domain.empty() && std::ranges::find(types, n.type) != types.end();
}

bool needs_sites(const Node& n) { return is_op(n, {"SparseConvolution", "ScatterDense"}); }

bool works_row_by_row(const Node& n) {
  return is_op(n, {"Add", "QuantAdd", "Sub", "Mul", "Relu", "LeakyRelu", "Sigmoid", "Tanh", "Identity", "Concat"});
}

void require_only(const Node& n, const Strings& heeded) {
  for (const Attribute& attribute : n.attributes) {
    const std::string& name = attribute.name;
    require(name.starts_with('#') || is_among(name, heeded) || is_among(name, kHints),
            "its attribute {} cannot be carried over", name);
  }
}

// Where sparse data enters the graph: the input that holds the features, and the first layer that needs their sites.
struct Entrance {
  Value features;
  const Node* layer = nullptr;
};

Entrance entrance_of(const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    if (!needs_sites(*node)) continue;
    Value x = node->optional_input(0);
    while (x && x.producer() && works_row_by_row(*x.producer())) x = x.producer()->optional_input(0);
    const bool is_input = x && !x.producer() && !x.is_constant();
    return {is_input && x.is_float() && x.rank() == 2 ? x : Value(), node};
  }
  return {};
}

Value input_called(const Graph& graph, std::string_view name) {
  const auto found = std::ranges::find(graph.inputs(), name, &Port::name);
  return found == graph.inputs().end() ? Value() : found->value;
}

// The batch size, which the file gives only in the output shape of ScatterDense. 0 if there is none.
int64_t frames_of(const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    const Attribute* shape = is_op(*node, {"ScatterDense"}) ? node->attributes.find("output_shape") : nullptr;
    const Ints* sizes = shape ? std::get_if<Ints>(&shape->value) : nullptr;
    if (sizes && !sizes->empty()) return sizes->front();
  }
  return 0;
}

// Whether a model output is still sparse. Its rows then correspond to the caller's voxels, which must not be reordered.
bool shows_rows(const Graph& graph, Value features) {
  ValueMap<bool> is_sparse{{features, true}};
  for (const Node* node : graph.nodes()) {
    const bool follows = std::ranges::any_of(node->inputs, [&](Value x) { return is_sparse[x]; });
    for (const Value output : node->outputs) is_sparse[output] = follows && !is_op(*node, {"ScatterDense"});
  }
  return std::ranges::any_of(graph.output_values(), [&](Value x) { return is_sparse[x]; });
}

void widen_constants(Model& model) {
  for (const Node* node : model.graph.nodes()) {
    for (const Value x : Values(node->inputs)) {
      if (!x || !x.is_constant() || x.dtype() != DType::float16) continue;
      const Tensor& half = x.constant();
      const Tensor wide = Tensor::deferred(x.type().with_dtype(DType::float32), [half] { return half.real(); });
      model.graph.replace_uses(x, model.graph.add_constant(wide, x.name()));
      model.half_weights = true;
    }
  }
}

struct Sites {
  Value coordinates;
  Grid grid;

  bool operator==(const Sites& other) const = default;
};

// How a layer's output sites follow from its input sites.
struct Link {
  Sites from, to;
  Stencil stencil;
  bool is_submanifold = false;
  Value rulebook, inverse_rulebook;
};

class SparseImporter {
 public:
  SparseImporter(Graph& graph, const Entrance& entrance) : graph_(graph), entrance_(entrance) {}

  Problems run() {
    const std::vector<Node*> nodes = graph_.nodes();
    if (const Outcome entered = attempt([&] { return enter(); }); !entered) {
      return {Problem::at(*entrance_.layer, entered.reason)};
    }
    for (Node* node : nodes) {
      if (node->erased) continue;
      const bool is_sparse =
          needs_sites(*node) || std::ranges::any_of(node->inputs, [&](Value x) { return sites_.contains(x); });
      if (!is_sparse && !(is_op(*node, {"Reshape", "Transpose"}) && node->attributes.has("dims"))) continue;
      const Outcome outcome = attempt([&] { return replace(*node, is_sparse); });
      // Stop at the first failure: the later layers would all fail for lack of sites.
      if (!outcome) return {Problem::at(*node, outcome.reason)};
    }
    return {};
  }

 private:
  Outcome enter() {
    const Value features = entrance_.features;
    const Grid grid{frames_of(graph_), entrance_.layer->attributes.integers("input_spatial_shape")};
    require(static_cast<bool>(features), "its features must come from an input of the model, floats of rank 2");
    const Value indices = input_called(graph_, kIndices);
    require(indices && indices.dtype() == DType::int32, "the model's input \"{}\" must be the int32 sites", kIndices);
    if (shows_rows(graph_, features)) {
      sites_[features] = {indices, grid};
      return features;
    }
    Builder b;
    const Values arranged = b.add_all(ArrangeSites{grid}, {indices, features});
    arranged[0].producer()->sources = entrance_.layer->sources;
    graph_.replace_uses(features, arranged[1]);
    b.prepend_to(graph_);
    sites_[arranged[1]] = {arranged[0], grid};
    return arranged;
  }

  Outcome replace(Node& n, bool is_sparse) {
    Builder b;
    b.set_sources(n.sources);
    require(n.outputs.size() == 1, "it has {} outputs, not 1", n.outputs.size());
    const Value result = !is_sparse                        ? rearrange(b, n)
                         : is_op(n, {"SparseConvolution"}) ? convolve(b, n)
                         : is_op(n, {"ScatterDense"})      ? scatter(b, n)
                                                           : map_rows(b, n);
    Node typed = n;
    typed.outputs = {result};
    if (!n.sources.empty()) n.sources[0]->signature = signature_of(typed);
    b.supersede(graph_, n, {result});
    return result;
  }

  Sites sites_of(const Node& n) const {
    const auto found = sites_.find(n.input(0));
    require(found != sites_.end(), "its input is not a sparse tensor");
    const Grid& grid = found->second.grid;
    const Ints declared = n.attributes.integers("input_spatial_shape", grid.sizes);
    require(declared == grid.sizes, "its input_spatial_shape is {}, but its input has the grid {}", declared,
            grid.sizes);
    return found->second;
  }

  static Stencil stencil_of(const Node& n, int rank) {
    const Attributes& a = n.attributes;
    Stencil stencil{a.integers("kernel_size"), Ints(rank, 1), a.integers("dilation", Ints(rank, 1)), {}};
    if (!a.flag("subm")) {
      stencil.strides = a.integers("stride", Ints(rank, 1));
      stencil.padding = a.integers("padding", Ints(rank, 0));
      return stencil;
    }
    require(stencil.dilations == Ints(rank, 1),
            "it is submanifold with dilation {}; only 1 is allowed, since the file does not say where such a kernel "
            "is centred",
            stencil.dilations);
    for (const int64_t size : stencil.kernel) stencil.padding.push_back(size / 2);
    return stencil;
  }

  // Layers with the same input sites and the same stencil share a Link, whether or not they name the same rulebook.
  Link& link_for(Builder& b, const Node& n, const Sites& from) {
    const Stencil stencil = stencil_of(n, from.grid.rank());
    const bool is_submanifold = n.attributes.flag("subm");
    std::list<Link>& known = links_[from.coordinates];
    auto link = std::ranges::find_if(
        known, [&](const Link& each) { return each.stencil == stencil && each.is_submanifold == is_submanifold; });
    if (link == known.end()) {
      Sites to = from;
      if (!is_submanifold)
        to = {b.add(StridedSites{from.grid, stencil}, from.coordinates), stencil.output_of(from.grid)};
      const Value rulebook = b.add(Rulebook{from.grid, to.grid, stencil}, {from.coordinates, to.coordinates});
      link = known.insert(known.end(), {from, to, stencil, is_submanifold, rulebook, {}});
    }
    const std::string name = n.attributes.text("rulebook", "");
    require(name.empty() || named_.try_emplace(name, &*link).first->second == &*link,
            "an earlier layer has the rulebook \"{}\" too, but other sites or another kernel", name);
    return *link;
  }

  Link& link_to_invert(Builder& b, const Node& n, const Sites& from) {
    const std::string name = n.attributes.text("rulebook", "");
    const auto found = named_.find(name);
    require(found != named_.end() && !found->second->is_submanifold && !n.attributes.flag("subm"),
            "it is an inverse convolution, but no earlier strided layer has its rulebook \"{}\"", name);
    Link& link = *found->second;
    require(link.to == from, "its input does not have the sites that the rulebook \"{}\" leads to", name);
    require(n.attributes.integers("kernel_size") == link.stencil.kernel, "its kernel is {}, but that of \"{}\" is {}",
            n.attributes.integers("kernel_size"), name, link.stencil.kernel);
    if (!link.inverse_rulebook) {
      link.inverse_rulebook = b.add(Rulebook{link.to.grid, link.from.grid, link.stencil, true},
                                    {link.to.coordinates, link.from.coordinates});
    }
    return link;
  }

  static Value activate(Builder& b, const Node& n, Value x) {
    require(n.attributes.text("activation", "") != "LeakyReLU",
            "its activation is LeakyReLU, whose slope the file does not store; export that as a layer of its own");
    const size_t chosen = choice(n, "activation", {"None", "ReLU", "Sigmoid"});
    return chosen == 0 ? x : activation(b, chosen == 1 ? "Relu" : "Sigmoid", x, {});
  }

  Value convolve(Builder& b, const Node& n) {
    require_only(n, {"activation", "dilation", "groups", "in_channels", "input_shape", "input_spatial_shape", "inverse",
                     "kernel_size", "ndim", "out_channels", "output_padding", "output_shape", "output_spatial_shape",
                     "padding", "rulebook", "stride", "subm", "transposed"});
    const Attributes& a = n.attributes;
    require(a.integer("groups", 1) == 1, "it has {} groups; only 1 is allowed", a.integer("groups", 1));
    require(!a.flag("transposed"), "it is transposed; submanifold, strided and inverse convolutions are allowed");
    const Ints extra = a.integers("output_padding", {});
    require(extra == Ints(extra.size(), 0), "its output_padding is {}; only 0 is allowed", extra);

    const Sites from = sites_of(n);
    const bool is_inverse = a.flag("inverse");
    const Link& link = is_inverse ? link_to_invert(b, n, from) : link_for(b, n, from);
    const Sites& to = is_inverse ? link.from : link.to;
    const Ints declared = a.integers("output_spatial_shape", to.grid.sizes);
    require(declared == to.grid.sizes, "its output_spatial_shape is {}, but it gives the grid {}", declared,
            to.grid.sizes);

    const Tensor& stored = n.input(1).constant();
    const Ints& shape = stored.shape();
    require(stored.rank() == from.grid.rank() + 2 && stored.count() > 0 &&
                std::ranges::equal(std::span(shape).subspan(1, from.grid.rank()), link.stencil.kernel),
            "its weights are {}, not [outputs, kernel {}, inputs]", shape, link.stencil.kernel);
    const Value weights = b.constant(stored.reshaped({shape[0], link.stencil.taps(), shape.back()}), n.input(1).name());
    const Value bias = given_input(n, 2) ? n.input(2) : b.full({shape[0]}, 0);
    const Value rulebook = is_inverse ? link.inverse_rulebook : link.rulebook;
    const Value y = activate(b, n, b.add(SparseConv{}, {n.input(0), rulebook, weights, bias}));
    sites_[y] = to;
    return y;
  }

  // The "format" attribute only names the order of the coordinates. The dense axes follow that order, whatever it is.
  Value scatter(Builder& b, const Node& n) const {
    require_only(n, {"format", "input_spatial_shape", "output_layout", "output_shape"});
    choice(n, "format", {"zyx", "xyz", "yx", "xy"});
    choice(n, "output_layout", {"NCHW"});
    const Sites from = sites_of(n);
    const Shape declared = to_shape(n.attributes.integers("output_shape"));
    const Value dense =
        b.add(ScatterDense{from.grid, Perm::identity(from.grid.rank() + 2)}, {from.coordinates, n.input(0)});
    require(dense.shape() == declared, "its output_shape is {}, but it gives {}", declared, dense.shape());
    return dense;
  }

  Value map_rows(Builder& b, const Node& n) {
    require(works_row_by_row(n),
            "its input is a sparse tensor, which only convolutions, ScatterDense, and arithmetic "
            "that works row by row may take");
    const Sites sites = sites_.at(*std::ranges::find_if(n.inputs, [&](Value x) { return sites_.contains(x); }));
    for (const Value x : n.inputs) {
      const bool is_one_row = x.is_constant() && (x.rank() < 2 || (x.rank() == 2 && x.dim(0) == 1));
      require(is_one_row || (sites_.contains(x) && sites_.at(x) == sites), "its inputs do not have the same sites");
    }
    Node plain = n;
    if (plain.type == "QuantAdd") plain.type = "Add";
    for (const std::string& hint : kHints) plain.attributes.erase(hint);
    const Outcome outcome = find_converter(plain)->import_ops(b, plain);
    require(static_cast<bool>(outcome), "{}", outcome.reason);
    const Value y = outcome.values.at(0);
    require(y.rank() == 2 && y.dim(0) == sites.coordinates.dim(0), "it does not give one row for each site");
    sites_[y] = sites;
    return y;
  }

  static Value rearrange(Builder& b, const Node& n) {
    require_only(n, {"dims"});
    const Ints dims = n.attributes.integers("dims");
    const Value x = n.input(0);
    if (const auto* dense = x.made_by<ScatterDense>(); dense && n.type == "Transpose") {
      require(std::ssize(dims) == x.rank(), "its dims are {}, but its input has rank {}", dims, x.rank());
      return b.add(ScatterDense{dense->grid, dense->order.then(Perm(dims))}, x.producer()->inputs);
    }
    Node standard = n;
    standard.attributes = n.type == "Transpose" ? Attributes{{"perm", dims}} : Attributes();
    if (n.type == "Reshape") standard.inputs = {x, b.ints(dims)};
    return b.append(std::move(standard), {Type::unknown()}).output();
  }

  Graph& graph_;
  Entrance entrance_;
  ValueMap<Sites> sites_;            // of each tensor of features
  ValueMap<std::list<Link>> links_;  // by the sites that they start from
  std::map<std::string, Link*> named_;
};

}  // namespace

Problems import_sparse_layers(Model& model) {
  if (entrance_of(model.graph).layer == nullptr) return {};
  model.graph.prune();
  const Entrance entrance = entrance_of(model.graph);
  if (entrance.layer == nullptr) return {};
  expose_sparse_inputs(model);
  widen_constants(model);
  return SparseImporter(model.graph, entrance).run();
}

Strings sparse_op_names() { return {"QuantAdd", "ScatterDense", "SparseConvolution"}; }

}  // namespace importing

void expose_sparse_inputs(Model& model) {
  Graph& graph = model.graph;
  const auto [features, layer] = importing::entrance_of(graph);
  const Attribute* grid = features ? layer->attributes.find("input_spatial_shape") : nullptr;
  const Ints* sizes = grid ? std::get_if<Ints>(&grid->value) : nullptr;
  if (sizes == nullptr) return;

  const Dim count = Dim::symbol("voxels");
  const Type sites{DType::int32, {count, std::ssize(*sizes) + 1}};
  features.data().type = {DType::float32, {count, features.dim(1)}};
  for (const Value output : graph.output_values()) {
    if (output.dtype() == DType::float16 && !output.is_constant()) output.data().type.dtype = DType::float32;
  }
  if (const Value indices = importing::input_called(graph, importing::kIndices)) {
    if (indices.dtype() == DType::int32) indices.data().type = sites;
    return;
  }
  graph.add_input(sites, std::string(importing::kIndices));
  model.notes.push_back(
      fmt::format("\"{}\" is now {}: the number of voxels is dynamic, whatever shape was given. "
                  "The outputs are float32 too.",
                  features.name(), features.type()));
  model.notes.push_back(
      fmt::format("The input \"{}\", {}, is new: for each voxel, its frame in the batch and then its "
                  "cell in the grid {}.",
                  importing::kIndices, sites, *sizes));
}

}  // namespace opfit::onnx
