#include <algorithm>

#include "formats/openvino/import/converters.h"

namespace opfit::openvino {
namespace {

Values run_body(Builder& b, const Graph& body, const Values& inputs) {
  require(std::all_of(inputs.begin(), inputs.end(), [](Value x) { return static_cast<bool>(x); }),
          "its port map leaves an input of its body unconnected");
  return import_body(b, body, inputs, find_converter);
}

Outcome import_if(Builder& b, const Node& n) {
  const auto maker = [&n](std::string_view role) {
    return [&n, role](Builder& inner, const Values& arguments) {
      const Graph& body = n.body(role);
      const PortMap map = PortMap::of(n, role);
      Values inputs(body.inputs().size());
      for (const Link& link : map.links) {
        if (link.role == Link::Role::input) inputs.at(link.inner) = arguments.at(link.outer);
      }
      const Values results = run_body(inner, body, inputs);
      Values outputs(n.outputs.size());
      for (const Link& link : map.links) {
        if (link.role == Link::Role::output) outputs.at(link.outer) = results.at(link.inner);
      }
      return outputs;
    };
  };
  return b.branch(n.input(0), n.inputs, maker("then_body"), maker("else_body"));
}

// Whether a port map entry iterates over its axis backwards. Refuses one that covers only part of the axis.
bool runs_backwards(const Link& link, Dim size) {
  const auto is_last = [&](int64_t bound) { return bound == -1 || size == bound || size - 1 == bound; };
  const bool backwards = link.stride < 0;
  require(link.part_size > 0 && link.stride == (backwards ? -link.part_size : link.part_size) &&
              (backwards ? is_last(link.start) && link.end == 0 : link.start == 0 && is_last(link.end)),
          "it steps from {} to {} by {} in parts of {}; opfit supports only the whole axis", link.start, link.end,
          link.stride, link.part_size);
  return backwards;
}

// Imports a TensorIterator, or a Loop, which also has a trip count and conditions.
class Iteration {
 public:
  Iteration(Builder& b, const Node& n) : b_(b), n_(n), body_(n.body("body")), map_(PortMap::of(n, "body")) {
    for (const Link& link : map_.links) {
      if (link.role == Link::Role::input) add_input(link);
    }
    for (const Link& link : map_.links) {
      if (link.role == Link::Role::output && !carrier_of(link)) scanned_.push_back(link);
    }
  }

  Values run(Value most_trips, Value go_on) {
    if (length_) most_trips = most_trips ? b_.minimum(most_trips, b_.dim(*length_)) : b_.dim(*length_);
    require(most_trips || go_on, "it has no sliced input to count its trips by");
    const Values results = b_.loop(most_trips, go_on, initial_, unchanging_,
                                   [&](Builder& inner, const Values& given) { return trip(inner, given); });
    Values outputs(n_.outputs.size());
    size_t next_scan = initial_.size();
    for (const Link& link : map_.links) {
      if (link.role != Link::Role::output) continue;
      const std::optional<size_t> carrier = carrier_of(link);
      outputs.at(link.outer) = carrier ? results[*carrier] : joined(link, results.at(next_scan++));
    }
    return outputs;
  }

 private:
  void add_input(const Link& link) {
    Value x = n_.input(link.outer);
    const auto edge = std::find_if(map_.back_edges.begin(), map_.back_edges.end(),
                                   [&](const BackEdge& each) { return each.input == link.inner; });
    if (!link.has_axis && edge != map_.back_edges.end()) {
      carried_.push_back(*edge);
      initial_.push_back(x);
      return;
    }
    Link placed = link;
    if (link.has_axis) {
      const int axis = resolve_axis(link.axis, x.rank());
      const bool backwards = runs_backwards(link, x.dim(axis));
      length_ = floor_div(x.dim(axis), link.part_size);
      x = b_.reshape(x, replaced(x.shape(), axis, {*length_, link.part_size}));
      if (backwards) x = b_.reverse(x, axis);
      placed.axis = axis;
    }
    fed_.push_back(placed);
    unchanging_.push_back(x);
  }

  std::optional<size_t> carrier_of(const Link& output) const {
    for (size_t i = 0; i < carried_.size() && !output.has_axis; ++i) {
      if (carried_[i].output == output.inner) return i;
    }
    return std::nullopt;
  }

  Values trip(Builder& b, const Values& given) const {
    Values inputs(body_.inputs().size());
    size_t next = 1;
    for (const BackEdge& edge : carried_) inputs.at(edge.input) = given.at(next++);
    for (const Link& link : fed_) {
      const Value x = given.at(next++);
      inputs.at(link.inner) = link.has_axis ? b.gather(x, given[0], static_cast<int>(link.axis)) : x;
    }
    for (const Link& link : map_.links) {
      if (link.role != Link::Role::current_iteration) continue;
      const Type& declared = body_.inputs().at(link.inner).value.type();
      inputs[link.inner] = b.cast(b.with_rank(given[0], declared.rank()), declared.dtype);
    }

    const Values results = run_body(b, body_, inputs);
    Values outputs{b.scalar(1, DType::boolean)};
    for (const Link& link : map_.links) {
      if (link.role == Link::Role::execution_condition) outputs[0] = results.at(link.inner);
    }
    for (const BackEdge& edge : carried_) outputs.push_back(results.at(edge.output));
    for (const Link& link : scanned_) outputs.push_back(results.at(link.inner));
    return outputs;
  }

  Value joined(const Link& link, Value stacked) const {
    if (!link.has_axis) return b_.pick(stacked, 0, stacked.dim(0) - 1);
    const Shape part(stacked.shape().begin() + 1, stacked.shape().end());
    const int axis = resolve_axis(link.axis, stacked.rank() - 1);
    const Dim size = stacked.dim(0) * part[axis];
    if (runs_backwards(link, size)) stacked = b_.reverse(stacked, 0);
    return b_.reshape(b_.transpose(stacked, Perm::moving(stacked.rank(), 0, axis)), replaced(part, axis, {size}));
  }

  Builder& b_;
  const Node& n_;
  const Graph& body_;
  PortMap map_;
  std::vector<BackEdge> carried_;
  Values initial_;  // one for each of carried_
  std::vector<Link> fed_;
  Values unchanging_;  // one for each of fed_
  std::vector<Link> scanned_;
  std::optional<Dim> length_;  // of the sliced inputs
};

Outcome import_tensor_iterator(Builder& b, const Node& n) { return Iteration(b, n).run({}, {}); }

Outcome import_loop(Builder& b, const Node& n) {
  // A negative count means no limit. This count is as good as endless, and is exact in runtimes whose Select works in
  // float32.
  constexpr double kEndless = 1 << 30;
  const Value count = b.cast(b.reshape(n.input(0), {}), DType::int64);
  if (known_scalar(count).value_or(0) < 0) return Iteration(b, n).run({}, n.input(1));
  const Value most = b.select(b.less(count, 0), kEndless, count);
  return Iteration(b, n).run(most, n.input(1));
}

}  // namespace

OpConverters control_converters() {
  return {{"If", import_if}, {"Loop", import_loop}, {"TensorIterator", import_tensor_iterator, kStays}};
}

}  // namespace opfit::openvino
