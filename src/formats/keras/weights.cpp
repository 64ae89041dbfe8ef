#include "formats/keras/weights.h"

#include "formats/keras/word_list.h"
#include "support/error.h"

namespace opfit::keras {
namespace {

// Keras splits a long list into the attributes NAME0, NAME1 and so on.
Strings long_list(const Hdf5File& file, const std::string& group, const std::string& name) {
  Strings all = file.texts(group, name);
  for (int index = 0;; ++index) {
    const Strings part = file.texts(group, name + std::to_string(index));
    if (part.empty()) return all;
    all.insert(all.end(), part.begin(), part.end());
  }
}

struct WeightCount {
  int learnt = 0;
  int statistics = 0;  // never trainable
};

WeightCount weight_count(const std::string& type, const Json& config) {
  const auto unless_off = [&](const char* key) { return entry(config, key) == false ? 0 : 1; };
  const int bias = unless_off("use_bias");
  const int affine = unless_off("scale") + unless_off("center");
  if (type.starts_with("ConvLSTM")) return {2 + bias};
  if (type == "Dense" || type.starts_with("Conv") || type.starts_with("DepthwiseConv")) return {1 + bias};
  if (type.starts_with("SeparableConv") || is_one_of(type, "LSTM GRU SimpleRNN")) return {2 + bias};
  if (type == "BatchNormalization") return {affine, 2};
  if (is_one_of(type, "LayerNormalization GroupNormalization")) return {affine};
  if (is_one_of(type, "Embedding PReLU RMSNormalization")) return {1};
  if (type == "EinsumDense") return {entry(config, "bias_axes").is_null() ? 1 : 2};
  if (type == "Normalization") return {0, entry(config, "mean").is_null() ? 3 : 0};
  if (is_one_of(type, "MultiHeadAttention GroupedQueryAttention")) return {4 * (1 + bias)};
  if (type == "AdditiveAttention") return {unless_off("use_scale")};
  if (type == "Attention") return {unless_off("use_scale") + (entry(config, "score_mode") == "concat" ? 1 : 0)};
  if (type == "Bidirectional") {
    const Json& forward = entry(config, "layer");
    const Json& backward = config.contains("backward_layer") ? config["backward_layer"] : forward;
    return {weight_count("LSTM", entry(forward, "config")).learnt +
            weight_count("LSTM", entry(backward, "config")).learnt};
  }
  return {};
}

// An .h5 file has one list for all the weights of a nested model: the trainable ones, and then the others.
struct WeightOrder {
  std::vector<Tensor*> trainable, fixed;
  std::vector<Tensor*> by_layer;
};

template <class T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

WeightOrder weight_order(Layer& layer, int version) {
  WeightOrder order;
  const WeightCount count = layer.is_custom ? WeightCount() : weight_count(layer.type, layer.config);
  layer.weights.resize(count.learnt + count.statistics);
  for (int i = 0; i < std::ssize(layer.weights); ++i) {
    (i < count.learnt ? order.trainable : order.fixed).push_back(&layer.weights[i]);
    order.by_layer.push_back(&layer.weights[i]);
  }
  for (Layer& inner : layer.layers) {
    const WeightOrder part = weight_order(inner, version);
    append(order.trainable, part.trainable);
    append(order.fixed, part.fixed);
    append(order.by_layer, part.by_layer);
  }
  if (layer.is_trainable) return order;
  append(order.trainable, order.fixed);
  return {.fixed = version >= 3 ? order.by_layer : order.trainable, .by_layer = order.by_layer};
}

void share_out(Layer& model, const Tensors& weights, int version) {
  WeightOrder order = weight_order(model, version);
  append(order.trainable, order.fixed);
  require(order.trainable.size() == weights.size(),
          "\"{}\" has {} weights, but the layers in it that opfit knows take {}. If it holds a custom layer, export "
          "the model as a SavedModel, with model.export(\"folder\")",
          model.name, weights.size(), order.trainable.size());
  for (size_t i = 0; i < weights.size(); ++i) *order.trainable[i] = weights[i];
}

// As Keras does it: "PReLU" gives "p_re_lu", and "Conv2DTranspose" gives "conv2d_transpose".
std::string snake_case(const std::string& name) {
  const auto is_lower = [&](size_t at) { return at < name.size() && name[at] >= 'a' && name[at] <= 'z'; };
  std::string result;
  for (size_t at = 0; at < name.size(); ++at) {
    const bool is_upper = name[at] >= 'A' && name[at] <= 'Z';
    if (is_upper && at > 0 && (is_lower(at - 1) || is_lower(at + 1))) result += '_';
    result += is_upper ? static_cast<char>(name[at] - 'A' + 'a') : name[at];
  }
  return result;
}

class ArchivedWeights {
 public:
  explicit ArchivedWeights(const Hdf5File& file) : file_(file) {}

  // `path` ends in a slash, unless it is the root.
  void bind(Layer& layer, const std::string& path) {
    // A layer that several models hold is stored only once.
    const Layer* first = layer.shared_id.is_null() ? &layer : shared_.emplace(layer.shared_id, &layer).first->second;
    if (first != &layer && !first->is_model() && first->layers.empty()) {
      layer.weights = first->weights;
    } else if (layer.is_model()) {
      bind_layers(layer, path);
    } else if (!layer.layers.empty()) {
      bind(layer.layers[0], path + "layer/");
    } else if (!layer.is_custom && !layer.type.starts_with("keras.ops.")) {
      collect(path, layer.weights);
    }
  }

 private:
  // Groups are named after the layers' classes, and numbered in order.
  void bind_layers(Layer& model, const std::string& path) {
    std::map<std::string, int> seen;
    for (Layer& layer : model.layers) {
      if (layer.type.starts_with("keras.ops.")) continue;
      std::string name = snake_case(layer.type == "Functional" ? layer.type : layer.class_name);
      if (const int earlier = seen[name]++; earlier > 0) name += "_" + std::to_string(earlier);
      const std::string early = fmt::format("{}_layer_checkpoint_dependencies/{}", path, name);
      bind(layer, (has_part(early) ? early : fmt::format("{}layers/{}", path, name)) + "/");
    }
  }

  bool has_part(const std::string& path) const { return file_.has_group(path) || file_.has_group(path + "/vars"); }

  void collect(const std::string& path, Tensors& weights) const {
    for (int index = 0; file_.has_dataset(fmt::format("{}vars/{}", path, index)); ++index) {
      weights.push_back(file_.dataset(fmt::format("{}vars/{}", path, index)));
    }
    for (const char* part :
         {"cell", "forward_layer", "backward_layer", "query_dense", "key_dense", "value_dense", "output_dense"}) {
      for (const char* prefix : {"", "_"}) {
        const std::string inner = fmt::format("{}{}{}", path, prefix, part);
        if (has_part(inner)) collect(inner + "/", weights);
      }
    }
  }

  const Hdf5File& file_;
  std::map<Json, const Layer*> shared_;
};

}  // namespace

void bind_h5_weights(Layer& model, const Hdf5File& file, int version) {
  for (Layer& layer : model.layers) {
    if (layer.is_custom) continue;
    const std::string group = "model_weights/" + layer.name;
    Tensors weights;
    for (const std::string& name : long_list(file, group, "weight_names")) {
      weights.push_back(file.dataset(fmt::format("{}/{}", group, name)));
    }
    if (layer.layers.empty()) {
      layer.weights = std::move(weights);
    } else {
      share_out(layer, weights, version);
    }
  }
}

void bind_archived_weights(Layer& model, const Hdf5File& file) { ArchivedWeights(file).bind(model, ""); }

}  // namespace opfit::keras
