#include "formats/openvino/import/converters.h"
#include "formats/openvino/infinity.h"

namespace opfit::openvino {
namespace {

Value reduce(Builder& b, const Node& n, ReduceFn fn, Value x) {
  return b.reduce(fn, x, axes_input(n, 1), n.attributes.flag("keep_dims"));
}

template <ReduceFn kFn>
Outcome import_reduce(Builder& b, const Node& n) {
  return reduce(b, n, kFn, n.input(0));
}

template <ReduceFn kFn>
Outcome import_extreme(Builder& b, const Node& n) {
  const Value x = n.input(0);
  return axes_input(n, 1).empty() ? x : losing_infinity(b, x, reduce(b, n, kFn, x), kFn == ReduceFn::max);
}

Outcome import_reduce_l1(Builder& b, const Node& n) {
  return reduce(b, n, ReduceFn::sum, b.unary(UnaryFn::abs, n.input(0)));
}

Outcome import_reduce_l2(Builder& b, const Node& n) {
  return b.unary(UnaryFn::sqrt, reduce(b, n, ReduceFn::sum, b.times(n.input(0), n.input(0))));
}

Outcome import_cum_sum(Builder& b, const Node& n) {
  const int axis = n.optional_input(1) ? axis_input(n, 1) : 0;
  return b.add(CumSum{axis, n.attributes.flag("exclusive"), n.attributes.flag("reverse")}, n.input(0));
}

template <bool kLog>
Outcome import_softmax(Builder& b, const Node& n) {
  return b.add(Softmax{resolve_axis(n.attributes.integer("axis", 1), n.input(0).rank()), kLog}, n.input(0));
}

// Greedy CTC decoding of `scores` [N, T, C]. Returns the best class of each step, with blanks and repeats removed and
// -1 as padding at the end, and the length of each decoded sequence.
Values decode_greedily(Builder& b, Value scores, Value is_within, Value blank, bool merges_repeats) {
  const Dim steps = scores.dim(1);
  const Value best = b.squeeze(b.add(ArgReduce{.axis = 2, .index = DType::int32}, scores), {2});
  Value is_kept = b.binary(BinaryFn::logical_and, is_within, b.binary(BinaryFn::not_equal, best, blank));
  if (merges_repeats) {
    const Value previous = b.pad(b.plus(best, 1), {0, 1}, {0, -1});
    is_kept = b.binary(BinaryFn::logical_and, is_kept, b.binary(BinaryFn::not_equal, b.plus(best, 1), previous));
  }
  const Value marks = b.cast(is_kept, DType::float32);
  const Value order = b.add_all(TopK{1, steps}, {b.minus(b.times(marks, b.cast(b.dim(steps), DType::float32)),
                                                         b.cast(b.iota(steps), DType::float32))})[1];
  return {b.add(GatherElements{1}, {b.select(is_kept, best, -1), order}), b.reduce(ReduceFn::sum, marks, {1}, false)};
}

Outcome import_ctc_greedy_decoder(Builder& b, const Node& n) {
  require_rank(n.input(0), 3, 3);
  const Value scores = b.transpose(n.input(0), {1, 0, 2});
  // A sequence ends at the first zero of its mask.
  const Value gaps = b.cast(b.equal(b.transpose(n.input(1), {1, 0}), 0), DType::float32);
  const Value classes =
      decode_greedily(b, scores, b.equal(b.add(CumSum{1}, gaps), 0), b.dim(scores.dim(2) - 1, DType::int32),
                      n.attributes.flag("ctc_merge_repeated", true))[0];
  return b.unsqueeze(b.cast(classes, scores.dtype()), {2, 3});
}

Outcome import_ctc_greedy_decoder_seq_len(Builder& b, const Node& n) {
  const Value scores = n.input(0);
  require_rank(scores, 3, 3);
  const Value is_within = b.less(b.iota(scores.dim(1)), b.unsqueeze(b.cast(n.input(1), DType::int64), {1}));
  const Value blank = n.optional_input(2) ? b.reshape(n.input(2), {}) : b.dim(scores.dim(2) - 1);
  const Values found =
      decode_greedily(b, scores, is_within, b.cast(blank, DType::int32), n.attributes.flag("merge_repeated", true));
  return Values{b.cast(found[0], dtype_attribute(n, "classes_index_type", "i32")),
                b.cast(found[1], dtype_attribute(n, "sequence_length_type", "i32"))};
}

}  // namespace

OpConverters reduction_converters() {
  return {{"CTCGreedyDecoder", import_ctc_greedy_decoder, kStays},
          {"CTCGreedyDecoderSeqLen", import_ctc_greedy_decoder_seq_len, kStays},
          {"CumSum", import_cum_sum},
          {"LogSoftmax", import_softmax<true>},
          {"ReduceL1", import_reduce_l1},
          {"ReduceL2", import_reduce_l2},
          {"ReduceLogicalAnd", import_reduce<ReduceFn::all>},
          {"ReduceLogicalOr", import_reduce<ReduceFn::any>},
          {"ReduceMax", import_extreme<ReduceFn::max>},
          {"ReduceMean", import_reduce<ReduceFn::mean>},
          {"ReduceMin", import_extreme<ReduceFn::min>},
          {"ReduceProd", import_reduce<ReduceFn::prod>},
          {"ReduceSum", import_reduce<ReduceFn::sum>},
          {"SoftMax", import_softmax<false>}};
}

}  // namespace opfit::openvino
