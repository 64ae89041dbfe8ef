#include <map>

#include "formats/common/noise.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/import/branches.h"
#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/random.h"
#include "formats/onnx/import/sequence_holder.h"
#include "formats/onnx/import/sparse.h"
#include "formats/onnx/onnx.h"

namespace opfit::onnx {
namespace importing {
namespace {

constexpr int kOldestOpset = 7;

struct Entry {
  CheckedConverter converter;
  OpConverter checked;
};

Outcome import_checked(Builder& b, const Node& n);

const std::map<std::string_view, Entry>& entries() {
  static const std::map<std::string_view, Entry> all = [] {
    std::map<std::string_view, Entry> result;
    for (const auto family : {attention_ops,      block_ops,
                              control_ops,        convolution_ops,
                              decoder_fusion_ops, detection_ops,
                              elementwise_ops,    generator_ops,
                              indexing_ops,       linear_ops,
                              loss_ops,           movement_ops,
                              normalization_ops,  pool_ops,
                              quantized_ops,      random_ops,
                              recurrent_ops,      reduction_ops,
                              resize_ops,         sequence_ops,
                              signal_ops,         transformer_fusion_ops}) {
      for (const CheckedConverter& converter : family())
        result.emplace(converter.op, Entry{converter, {converter.op, import_checked}});
    }
    return result;
  }();
  return all;
}

std::string full_name(const Node& n) { return n.domain.empty() ? n.type : n.domain + ":" + n.type; }

// Whether an attribute is safe to import with this converter. Besides those that it lists, names that start with # are
// opfit's own, and those that start with two underscores are annotations that ONNX allows on any node.
bool is_heeded(const CheckedConverter& converter, const std::string& attribute) {
  if (attribute.starts_with(kVerbatim)) return false;
  return attribute.starts_with('#') || attribute.starts_with("__") ||
         fmt::format(" {} ", converter.attributes).find(" " + attribute + " ") != std::string::npos;
}

Outcome import_checked(Builder& b, const Node& n) {
  const CheckedConverter& converter = entries().at(full_name(n)).converter;
  for (const Attribute& attribute : n.attributes) {
    if (is_heeded(converter, attribute.name)) continue;
    const bool is_old = n.domain.empty() && n.version < kOldestOpset;
    return refuse(
        "its attribute {} cannot be carried over{}", attribute.name,
        is_old ? fmt::format("; the file has opset {}, and {} or later is allowed", n.version, kOldestOpset) : "");
  }
  return converter.import_ops(b, n);
}

bool widens_half_weights(const Node& n) {
  constexpr int64_t kFloat = 1;
  if (n.dialect != kDialect || n.type != "Cast" || !n.optional_input(0)) return false;
  const Value x = n.input(0);
  const Attribute* to = n.attributes.find("to");
  const int64_t* type = to ? std::get_if<int64_t>(&to->value) : nullptr;
  return x.is_constant() && x.dtype() == DType::float16 && x.rank() > 1 && type && *type == kFloat;
}

// Whether a DFT node's length may be dynamic. The first axis is the batch, and does not count.
bool has_dynamic_length(const Node& n) {
  const Value x = n.optional_input(0);
  if (const Value length = n.optional_input(1); length && !length.is_constant()) return true;
  return x && x.shape().size() > 1 && !is_known(Shape(x.shape().begin() + 1, x.shape().end()));
}

}  // namespace

const OpConverter* find_converter(const Node& n) {
  static constexpr OpConverter kKept{"", import_checked, true};
  const auto found = entries().find(full_name(n));
  if (found == entries().end()) return nullptr;
  // These are better left as ONNX nodes. A DFT of dynamic length would recompute its matrix on each run, and a random
  // op would give other numbers.
  const bool stays = (full_name(n) == "DFT" && has_dynamic_length(n)) || has_own_random_sequence(n);
  return stays ? &kKept : &found->second.checked;
}

}  // namespace importing

Problems import_ops(Model& model, const ImportOptions& options) {
  if (Problems sparse = importing::import_sparse_layers(model); !sparse.empty()) return sparse;
  for_each_node(model.graph, [&](const Node& n) { model.half_weights |= importing::widens_half_weights(n); });
  for_each_graph(model.graph, [&](Graph& graph) { importing::fuse_dynamic_quantization(graph, options.same_format); });
  for (std::string& note : importing::settle_uneven_branches(model.graph)) model.notes.push_back(std::move(note));

  note_lost_seeds(model, options, importing::is_seeded);
  return importing::import_with_sequences(model.graph, options);
}

Strings imported_ops() {
  Strings names = importing::sparse_op_names();
  for (const auto& [name, entry] : importing::entries()) names.emplace_back(name);
  return names;
}

}  // namespace opfit::onnx
