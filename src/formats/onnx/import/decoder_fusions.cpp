#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/heads.h"
#include "formats/onnx/import/operands.h"
#include "ops/attention.h"

// The fused contrib ops that onnxruntime-genai writes.
namespace opfit::onnx::importing {
namespace {

// The rows of a table of sines or cosines at `places`, [B, T], with an axis for the heads.
Value rows_at(Builder& b, Value table, Value places, int64_t head_axis) {
  require_rank(table, 2);
  return b.unsqueeze(b.gather(table, places, 0), {head_axis});
}

// first, first + 1, ... as one row.
Value counting_from(Builder& b, Value first, Dim count) {
  return b.plus(b.reshape(first, {1, 1}), positions(b, count, 1, 2, first.dtype()));
}

Outcome import_rotary_embedding(Builder& b, const Node& n) {
  if (n.attributes.flag("is_packed_batching")) return refuse("is_packed_batching cannot be carried over");
  if (n.attributes.number("scale", 1) != 1) return refuse("scale is {}; allowed is 1", n.attributes.number("scale"));
  const Value given = n.input(0);
  const Dim turned = n.input(2).dim(-1) * 2;
  const int64_t asked = n.attributes.integer("rotary_embedding_dim", 0);
  require(asked == 0 || turned == asked, "rotary_embedding_dim is {}, but its tables are for {}", asked, turned);
  Value x = given;
  if (given.rank() == 3) {
    const Dim size = asked == 0 ? turned : floor_div(given.dim(2), positive_attribute(n, "num_heads"));
    x = b.reshape(given, {given.dim(0), given.dim(1), floor_div(given.dim(2), size), size});
  }
  require_rank(x, 4);
  const int head_axis = given.rank() == 3 ? 2 : 1;
  const Value places = n.input(1).rank() == 2 ? n.input(1) : counting_from(b, n.input(1), x.dim(3 - head_axis));
  const Value y = rotated(b, x, turned, rows_at(b, n.input(2), places, head_axis),
                          rows_at(b, n.input(3), places, head_axis), n.attributes.flag("interleaved"));
  return b.reshape(y, given.shape());
}

// The inputs of GroupQueryAttention.
enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastSlots,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kBias,
  kSinks,
  kKnownInputs,
};

// Each sequence of the batch fills the cache from its start, and says itself how long it is. So the cache may be longer
// than any sequence, as when it is allocated once.
class GroupQueryAttention {
 public:
  GroupQueryAttention(Builder& b, const Node& n) : b_(b), n_(n) {
    const int64_t heads = positive_attribute(n, "num_heads");
    const int64_t key_heads = positive_attribute(n, "kv_num_heads");
    require(heads % key_heads == 0, "{} heads cannot share {} keys evenly", heads, key_heads);
    Values parts{n.input(kQuery), n.optional_input(kKey), n.optional_input(kValue)};
    if (!parts[kKey]) {
      const Dim size = floor_div(parts[kQuery].dim(-1), heads + 2 * key_heads);
      parts = b.split(parts[kQuery], -1, {size * heads, size * key_heads, size * key_heads});
    }
    query_ = split_heads(b, parts[kQuery], heads);
    key_ = split_heads(b, parts[kKey], key_heads);
    value_ = split_heads(b, parts[kValue], key_heads);
    steps_ = query_.dim(2);
    require(may_equal(key_.dim(2), steps_), "it has {} queries, but {} new keys", steps_, key_.dim(2));
    total_ = single_size(b, n.input(kTotalLength));
    const Value last = b.cast(n.input(kLastSlots), DType::int32);
    lengths_ = b.plus(b.reshape(last, {last.type().count(), 1}), 1);
    start_ = b.maximum(b.minus(lengths_, size(steps_)), 0);  // a first prompt may be padded at its end
  }

  Values outputs() {
    if (n_.attributes.flag("do_rotary")) rotate();
    const Value keys = appended(n_.optional_input(kPastKey), key_);
    const Value values = appended(n_.optional_input(kPastValue), value_);
    const Value query = widened(b_, query_);
    const Value scores = soft_capped(b_, n_, similarity(b_, n_, query, widened(b_, keys)));

    const Value visible = b_.unsqueeze(visible_keys(keys.dim(2)), {1});
    Value bias = b_.like(scores, 0);
    if (const Value given = n_.optional_input(kBias)) {
      require_rank(given, 4);
      bias = b_.pad(widened(b_, given), Shape(4, 0), {0, 0, 0, keys.dim(2) - given.dim(3)});
    }
    // Not infinite, since with a window a padding token may see no key at all. Its result is zero.
    const Value weights = softmax_with_sinks(b_.plus(scores, b_.select(visible, bias, kHidden)));
    Value y = b_.matmul(weights, with_heads(b_, widened(b_, values), query.dim(1)));
    if (window() >= 0) y = b_.times(y, b_.reduce(ReduceFn::max, b_.cast(visible, y.dtype()), {3}));
    return {join_heads(b_, b_.cast(y, query_.dtype())), keys, values};
  }

 private:
  static constexpr double kHidden = std::numeric_limits<float>::lowest();

  Value size(Dim value) { return b_.dim(value, DType::int32); }
  Value count(Dim end, int axis, int rank) { return positions(b_, end, axis, rank, DType::int32); }
  int64_t window() const { return n_.attributes.integer("local_window_size", -1); }

  void rotate() {
    Value places = b_.plus(start_, count(steps_, 1, 2));
    if (const Value given = n_.optional_input(kPositions)) {
      require_rank(given, 2);
      // Of a first prompt, ONNX Runtime reads only the first position.
      const Value first = b_.pick(b_.pick(given, 0, 0), 0, 0);
      places = b_.select(b_.equal(size(total_), size(steps_)), counting_from(b_, first, steps_), given);
    }
    const Value cosines = rows_at(b_, n_.input(kCosines), places, 1);
    const Value sines = rows_at(b_, n_.input(kSines), places, 1);
    for (Value* x : {&query_, &key_})
      *x = rotated(b_, *x, cosines.dim(3) * 2, cosines, sines, n_.attributes.flag("rotary_interleaved"));
  }

  // Each sequence's own past, then the new tokens, then zeros.
  Value appended(Value past, Value added) {
    if (!past) return added;
    require_rank(past, 4);
    const Value zeros = b_.full(rules::with_size(added.shape(), 2, 1), 0, added.dtype());
    const Value slot = count(max(past.dim(2), total_), 1, 2);
    const Value step = b_.minus(slot, start_);
    const Value later = b_.select(b_.less(step, size(steps_)), b_.plus(step, 1), 0);
    const Value rows = b_.select(b_.less(step, 0), b_.plus(slot, size(steps_ + 1)), later);
    const Value pool = b_.concat({zeros, added, past}, 2);
    if (pool.dim(0) == 1) return b_.gather(pool, b_.reshape(rows, {rows.dim(1)}), 2);
    return b_.add(Gather{.axis = 2, .batch_dims = 1}, {pool, rows});
  }

  // [B, T or 1, keys]
  Value visible_keys(Dim keys) {
    const Value key = count(keys, 2, 3);
    const Value query = b_.plus(b_.unsqueeze(start_, {2}), count(steps_, 1, 3));
    Value visible = b_.less(key, b_.unsqueeze(lengths_, {2}));
    if (n_.attributes.flag("causal", true)) visible = both(b_, visible, b_.less_equal(key, query));
    return window() >= 0 ? both(b_, visible, b_.less(b_.minus(query, size(window())), key)) : visible;
  }

  // A sink is one more score of each head, which takes its share of the softmax and has no value.
  Value softmax_with_sinks(Value scores) {
    const Value sinks = n_.optional_input(kSinks);
    if (!sinks && n_.attributes.integer("smooth_softmax", 0) != 1) return b_.add(Softmax{.axis = 3}, scores);
    const Value sink = sinks ? b_.along_axis(widened(b_, sinks), 1, 4) : b_.like(scores, 0);
    const Value all = b_.concat({b_.broadcast_to(sink, rules::with_size(scores.shape(), 3, 1)), scores}, 3);
    return b_.slice(b_.add(Softmax{.axis = 3}, all), 3, 1, scores.dim(3));
  }

  Builder& b_;
  const Node& n_;
  Value query_, key_, value_;  // of the new tokens, by head
  Dim steps_, total_;
  Value lengths_, start_;  // [B, 1]: each sequence's tokens with the new ones, and before them
};

Outcome import_group_query_attention(Builder& b, const Node& n) {
  for (const char* name : {"k_quant_type", "v_quant_type"}) {
    if (n.attributes.text(name, "NONE") != "NONE") return refuse("its cache is quantized, which opfit cannot read");
  }
  if (n.attributes.flag("sliding_window_cache")) return refuse("sliding_window_cache cannot be carried over");
  for (size_t i = kKnownInputs; i < n.inputs.size(); ++i) {
    if (n.optional_input(i)) return refuse("its input {} cannot be carried over", i);
  }
  return outputs_of(n, GroupQueryAttention(b, n).outputs());
}

}  // namespace

CheckedConverters decoder_fusion_ops() {
  return {
      {"com.microsoft:GroupQueryAttention", import_group_query_attention,
       "causal do_rotary k_quant_type kv_cache_bit_width kv_num_heads local_window_size num_heads qk_norm_epsilon "
       "qk_output rotary_interleaved scale sliding_window_cache smooth_softmax softcap v_quant_type"},
      {"com.microsoft:RotaryEmbedding", import_rotary_embedding,
       "interleaved is_packed_batching num_heads rotary_embedding_dim scale"},
  };
}

}  // namespace opfit::onnx::importing
