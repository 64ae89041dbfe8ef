#include "passes/boundary.h"
#include "passes/edit.h"
#include "passes/edit/real_port.h"
#include "passes/rules.h"

namespace opfit {
namespace {

bool only_moves(const Node* node) { return node->as<Reshape>() || node->as<Transpose>() || node->as<Slice>(); }

// The encoding to which all users of a float value quantize it, perhaps after moving it; nullopt unless there is one.
std::optional<Encoding> encoding_after(Value input) {
  std::optional<Encoding> found;
  for (Values pending{input}; !pending.empty();) {
    const Value x = pending.back();
    pending.pop_back();
    for (const Node* user : x.users()) {
      const auto* quantize = user->as<Quantize>();
      if (only_moves(user)) {
        pending.push_back(user->output());
      } else if (quantize != nullptr && (!found || *found == quantize->to)) {
        found = quantize->to;
      } else {
        return std::nullopt;
      }
    }
  }
  return found;
}

// The encoding from which a float value was dequantized.
std::optional<Encoding> encoding_before(Value x) {
  while (x.producer() != nullptr && only_moves(x.producer())) x = x.producer()->input(0);
  return x.made_by<Dequantize>() ? std::optional(x.producer()->input(0).encoding()) : std::nullopt;
}

// An encoding of the same real values in another integer dtype of the same size, such as uint8 for int8.
Encoding restated(Encoding encoding, DType dtype) {
  for (int64_t& zero : encoding.quantization.zero_points) zero += lowest(dtype) - lowest(encoding.dtype);
  encoding.dtype = dtype;
  return encoding;
}

bool is_restatement(const Encoding& from, const Encoding& to) {
  return !from.quantization.empty() && byte_size(from.dtype) == byte_size(to.dtype) && restated(from, to.dtype) == to;
}

// Merges two conversions in a row if one of them is lossless.
Outcome merge_conversions(Builder& b, const Node& n) {
  const Value between = n.input(0);
  if (!between.made_by<Quantize>() && !between.made_by<Dequantize>()) return Outcome::no_match();
  const Value x = between.producer()->input(0);
  const Encoding to = n.output().encoding();
  const bool merges = between.made_by<Dequantize>()
                          ? is_restatement(x.encoding(), to)
                          : is_restatement(x.encoding(), between.encoding()) || is_restatement(between.encoding(), to);
  return merges ? Outcome(b.convert(x, to)) : Outcome::no_match();
}

class BoundaryEditor {
 public:
  BoundaryEditor(Model& model, DType dtype) : model_(model), dtype_(dtype) {}

  void edit_input(size_t index) {
    const Port port = model_.graph.inputs()[index];
    const Encoding own = encoding_of_input(port.value);
    const std::optional<Encoding> wanted = choose(port, own, is_float(own.dtype) ? encoding_after(port.value) : own);
    if (!wanted) return;
    adapt_input(model_.graph, index, port.value.type().with_encoding(*wanted),
                [&](Builder& b, Value x) { return stored_as_input(b, x, port.value); });
  }

  void edit_output(size_t index) {
    const Port port = model_.graph.outputs()[index];
    const Value real = with_its_scale(port.value);
    const std::optional<Encoding> wanted =
        choose(port, real.encoding(), real.is_float() ? encoding_before(real) : real.encoding());
    if (wanted) adapt_output(model_.graph, index, [&](Builder& b, Value) { return b.convert(real, *wanted); });
  }

  void finish(bool must_change) {
    if (must_change && !any_suits_ && !left_.empty()) {
      bad_input(
          "no input or output can be {}: the layers next to each are float, or differ in scale. --calibrate quantizes "
          "the model",
          dtype_);
    }
    for (const std::string& name : left_) {
      model_.notes.push_back(
          fmt::format("\"{}\" stays float: the layers next to it are float, or differ in scale.", name));
    }
    sweep(model_.graph,
          {{&Reinterpret::info, refold}, {&Quantize::info, merge_conversions}, {&Dequantize::info, merge_conversions}});
    model_.graph.prune();
  }

 private:
  // The port's new encoding, if it is to change. `inner` is that of the layer next to it.
  std::optional<Encoding> choose(const Port& port, const Encoding& own, const std::optional<Encoding>& inner) {
    if (!is_float(own.dtype) && own.quantization.empty()) return std::nullopt;  // indices, labels, masks
    if (!is_float(dtype_) && (!inner || inner->quantization.is_per_axis())) {
      left_.push_back(port.name);
      return std::nullopt;
    }
    any_suits_ = true;
    if (own.dtype == dtype_) return std::nullopt;
    if (is_float(dtype_)) return Encoding{dtype_};
    if (byte_size(inner->dtype) != byte_size(dtype_)) {
      bad_input("\"{}\" is quantized to {}, so it cannot be {} without new scales", port.name, inner->dtype, dtype_);
    }
    return restated(*inner, dtype_);
  }

  Model& model_;
  DType dtype_;
  bool any_suits_ = false;
  Strings left_;
};

void edit_ports(Model& model, DType dtype, bool must_change) {
  BoundaryEditor editor(model, dtype);
  for (size_t i = 0; i < model.graph.inputs().size(); ++i) editor.edit_input(i);
  for (size_t i = 0; i < model.graph.outputs().size(); ++i) editor.edit_output(i);
  editor.finish(must_change);
}

}  // namespace

void set_boundary_dtype(Model& model, DType dtype) { edit_ports(model, dtype, true); }

void prefer_boundary_dtype(Model& model, DType dtype) { edit_ports(model, dtype, false); }

}  // namespace opfit
