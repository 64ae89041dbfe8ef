#include "formats/common/arrays.h"
#include "formats/common/image_resize.h"
#include "formats/tflite/import/operands.h"

namespace opfit::tflite::importing {
namespace {

Value pooled(Builder& b, const Node& n, PoolFn fn, Value x) {
  const Attributes& options = n.attributes;
  const Ints kernel{options.integer("filter_height"), options.integer("filter_width")};
  Window window = Window::unit(2);
  window.strides = {options.integer("stride_h"), options.integer("stride_w")};
  return b.add(Pool{fn, kernel, padded(window, options.text("padding"), x, kernel), true}, x);
}

template <PoolFn Fn>
Outcome import_pool(Builder& b, const Node& n) {
  return fused(b, n, pooled(b, n, Fn, stored_input(b, n, 0)));
}

Outcome import_l2_pool(Builder& b, const Node& n) {
  return fused(b, n, b.unary(UnaryFn::sqrt, pooled(b, n, PoolFn::average, b.times(n.input(0), n.input(0)))));
}

template <Sampling How>
Outcome import_resize(Builder& b, const Node& n) {
  return resize_image(b, image_resize(n.attributes, How, b.to_dims(n.input(1), true)), stored_input(b, n, 0));
}

template <class T>
Outcome import_blocks(Builder& b, const Node& n) {
  return b.add(T{.block = n.attributes.integer("block_size"), .channels_last = true}, n.input(0));
}

Outcome import_lrn(Builder& b, const Node& n) {
  const Attributes& options = n.attributes;
  const int64_t size = 2 * options.integer("radius") + 1;
  return b.add(Lrn{.size = size,
                   .alpha = static_cast<float>(options.number("alpha") * static_cast<double>(size)),
                   .beta = static_cast<float>(options.number("beta")),
                   .bias = static_cast<float>(options.number("bias")),
                   .channels_last = true},
               n.input(0));
}

// One entry for each axis, the batch and the channels included.
struct Blocks {
  Ints sizes;
  Shape before, after;
};

Blocks blocks_of(Builder& b, const Node& n) {
  const auto [before, after] = paired_dims(b, n.input(2));
  return {to_ints(spatial_shape(1, 1, to_shape(constant_ints(n, 1)), true)), spatial_shape(0, 0, before, true),
          spatial_shape(0, 0, after, true)};
}

Outcome import_space_to_batch(Builder& b, const Node& n) {
  const Blocks blocks = blocks_of(b, n);
  return space_to_batch(b, b.pad(stored_input(b, n, 0), blocks.before, blocks.after), blocks.sizes);
}

Outcome import_batch_to_space(Builder& b, const Node& n) {
  const Blocks blocks = blocks_of(b, n);
  return batch_to_space(b, n.input(0), blocks.sizes, blocks.before, blocks.after);
}

// The only consumer of `x`, skipping layers that just reshape it. Null if there is not exactly one.
const Node* next_layer(Value x) {
  const auto reshapes = [](const Node& n) {
    return n.type == "RESHAPE" || n.type == "EXPAND_DIMS" || n.type == "SQUEEZE";
  };
  const Node* next = x.only_user();
  while (next && reshapes(*next) && !next->outputs.empty()) next = next->output().only_user();
  return next;
}

bool is_plain_convolution(const Node* n) {
  if (!n || (n->type != "CONV_2D" && n->type != "DEPTHWISE_CONV_2D") || n->outputs.empty()) return false;
  const Attributes& options = n->attributes;
  return options.text("padding", "") == "VALID" && options.text("fused_activation_function", "") == "NONE" &&
         options.integer("stride_h", 0) == 1 && options.integer("stride_w", 0) == 1;
}

// The producer of `x`, skipping a Reshape. It is a core node, since nodes are imported in order.
const Node* previous_layer(Value x) { return (x.made_by<Reshape>() ? x.producer()->input(0) : x).producer(); }

}  // namespace

bool dilates_convolution(const Node& n) {
  if (!n.optional_input(0) || n.outputs.empty()) return false;
  if (n.type == "SPACE_TO_BATCH_ND") {
    const Node* conv = next_layer(n.output());
    const Node* last = is_plain_convolution(conv) ? next_layer(conv->output()) : nullptr;
    return last && last->type == "BATCH_TO_SPACE_ND";
  }
  const Node* conv = n.type == "BATCH_TO_SPACE_ND" ? previous_layer(n.input(0)) : nullptr;
  const Node* shuffle = conv && conv->as<Conv>() ? previous_layer(conv->input(0)) : nullptr;
  return shuffle && shuffle->as<Transpose>();
}

bool resizes_by_gather(const Node& n) {
  return n.type == "RESIZE_NEAREST_NEIGHBOR" &&
         !attempt([&] {
            Builder scratch;
            const Resize op = image_resize(n.attributes, Sampling::nearest, scratch.to_dims(n.input(1), true));
            return needs_gathers(op, n.input(0).shape()) ? Outcome(Values{}) : Outcome::no_match();
          }).refused;
}

OpConverters spatial_converters() {
  return {
      {"AVERAGE_POOL_2D", import_pool<PoolFn::average>},
      {"BATCH_TO_SPACE_ND", import_batch_to_space, kStays},
      {"DEPTH_TO_SPACE", import_blocks<DepthToSpace>},
      {"L2_POOL_2D", import_l2_pool, kStays},
      {"LOCAL_RESPONSE_NORMALIZATION", import_lrn},
      {"MAX_POOL_2D", import_pool<PoolFn::max>},
      {"RESIZE_BILINEAR", import_resize<Sampling::linear>},
      {"RESIZE_NEAREST_NEIGHBOR", import_resize<Sampling::nearest>},
      {"SPACE_TO_BATCH_ND", import_space_to_batch, kStays},
      {"SPACE_TO_DEPTH", import_blocks<SpaceToDepth>},
  };
}

}  // namespace opfit::tflite::importing
