#pragma once

#include "graph/model.h"
#include "support/platform/file.h"

namespace opfit {

using Layers = std::vector<const Node*>;
using Feed = ValueMap<Tensor>;

// A part of a model, in the file's own ops, with what to run it on.
struct Subgraph {
  Model model;
  Tensors inputs;
};

// A model as read, with one set of inputs. Tells which tensors depend on which, and cuts out subgraphs.
class GraphIndex {
 public:
  GraphIndex(const Path& path, const Tensors& inputs);  // inputs that are left out are state, and zero

  const Path& path() const { return path_; }
  Dialect format() const { return model_.origin; }
  const Graph& graph() const { return model_.graph; }
  const Layers& layers() const { return layers_; }
  const Feed& inputs() const { return inputs_; }
  const Values& tensors() const { return tensors_; }  // the computed ones that vary and can be fetched, in order

  size_t place(const Node* layer) const { return places_.at(layer); }
  bool varies(Value x) const { return varying_.contains(x); }  // with the inputs' values, unlike weights and sizes
  Type type(Value x) const;                                    // on these inputs, with its quantization
  std::string name(Value x) const;

  // The varying values whose contents reach `x`, without it. The walk leaves out those in `stop`.
  ValueSet upstream(Value x, const ValueSet& stop = {}) const;
  // The layers that make `wanted` from `given`, in order. A wanted value is made even if it is also given.
  Layers layers_for(const Values& wanted, const ValueSet& given) const;
  Values given_inputs(const Values& wanted, const ValueSet& given) const;  // those that such layers read
  // Those layers as a model. What is fed becomes an input, or a constant if it does not vary.
  Subgraph subgraph(const Values& wanted, const Feed& feed) const;

  // How many bytes of tensors may be fetched at once, for memory to stay near that of one run.
  int64_t batch_bytes() const;
  int64_t bytes(Value x) const;

 private:
  void learn_types();

  Path path_;
  Model model_;
  Layers layers_;
  Layers effects_;
  std::unordered_map<const Node*, size_t> places_;
  Feed inputs_;
  ValueSet varying_;
  Values tensors_;
  ValueMap<Type> types_;
  int64_t largest_bytes_ = 0;
};

// Splits a list into batches of at most `most` bytes, or of one item.
std::vector<Values> batches(const GraphIndex& model, const Values& tensors, int64_t most);

// What kind of work a file's op does, as far as its name tells.
bool has_weights_to_apply(const Node& layer);  // convolutions, matrix products, recurrent layers
bool only_rearranges(const Node& layer);
bool only_clamps(const Node& layer);
bool converts_type(const Node& layer);

}  // namespace opfit
