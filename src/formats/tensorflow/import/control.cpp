#include "formats/common/control.h"

#include <algorithm>
#include <map>

#include "formats/tensorflow/import/lists.h"
#include "formats/tensorflow/import/structure.h"
#include "ops/rules.h"

namespace opfit::tensorflow::importing {
namespace {

constexpr const char* kUnknownElements = "the shape of the elements of a list that it takes is not known";

Values call(Builder& b, const Graph& body, const Values& arguments) {
  return import_body(b, body, arguments, find_converter);
}

Builder::BodyMaker calling(const Graph& body) {
  return [&body](Builder& into, const Values& inputs) { return call(into, body, inputs); };
}

void require_shaped_lists(const Node& n) {
  require(n.input(0).is_constant() || std::ranges::none_of(n.inputs, is_blank_list), kUnknownElements);
}

Outcome import_if(Builder& b, const Node& n) {
  require(n.input(0).rank() == 0, "its condition is {}, and not a scalar", n.input(0).type());
  require_shaped_lists(n);
  return b.branch(n.input(0), {n.inputs.begin() + 1, n.inputs.end()}, calling(n.body("then")), calling(n.body("else")));
}

// `inputs` are the index and then the arguments. An index that is out of range chooses the last branch.
Values choose(Builder& b, std::span<const Body> branches, const Values& inputs, int first) {
  const auto take = [&](Builder& into, const Values& given) {
    return call(into, *branches[first].graph, {given.begin() + 1, given.end()});
  };
  if (first + 1 == std::ssize(branches)) return take(b, inputs);
  return b.branch(b.equal(inputs[0], first), inputs, take,
                  [&](Builder& into, const Values& given) { return choose(into, branches, given, first + 1); });
}

Outcome import_case(Builder& b, const Node& n) {
  constexpr size_t kMostBranches = 16;  // each nests one level deeper
  require(n.bodies.size() <= kMostBranches, "it has more than {} branches", kMostBranches);
  require_shaped_lists(n);
  return choose(b, n.bodies, n.inputs, 0);
}

std::optional<size_t> input_index(const Graph& graph, Value x) {
  const auto found = std::ranges::find(graph.inputs(), x, &Port::value);
  return found == graph.inputs().end() ? std::nullopt : std::optional<size_t>(found - graph.inputs().begin());
}

class WhileImporter {
 public:
  WhileImporter(Builder& b, const Node& n) : b_(b), n_(n), condition_(n.body("cond")), body_(n.body("body")) {}

  Values run() {
    const Value trips = trips_allowed(condition_.outputs().at(0).value.producer());
    if (trips && known_scalar(trips) == 1.0) return call(b_, body_, n_.inputs);
    sort_variables();
    Values results = n_.inputs;
    shape_lists(results);
    const Value go_on = trips ? Value() : call(b_, condition_, results).at(0);
    const Values last = b_.loop(trips, go_on, picked(results, carried_), picked(results, unchanging_),
                                [&](Builder& into, const Values& inputs) { return iterate(into, inputs, !trips); });

    for (size_t i = 0; i < carried_.size(); ++i) results[carried_[i]] = last[i];
    for (const size_t list : joined_) {
      results[list] = b_.unsqueeze(b_.slice(results[list], 0, 1, results[list].dim(0) - 1), {0});
    }
    for (size_t i = 0; i < stacked_.size(); ++i) {
      results[stacked_[i]] = overwritten(b_, n_.input(stacked_[i]), last[carried_.size() + i], grows(stacked_[i]));
    }
    return results;
  }

 private:
  using Indices = std::vector<size_t>;

  static Values picked(const Values& values, const Indices& indices) {
    Values result;
    for (const size_t index : indices) result.push_back(values[index]);
    return result;
  }

  Value before(size_t variable) const { return body_.inputs()[variable].value; }
  Value after(size_t variable) const { return body_.outputs()[variable].value; }

  // What a value of the condition or body is in every iteration; null if it changes.
  Value invariant(const Graph& graph, Value x) const {
    if (x.is_constant()) return b_.constant(x.constant());
    const std::optional<size_t> variable = input_index(graph, x);
    return variable && before(*variable) == after(*variable) ? n_.input(*variable) : Value();
  }

  bool counts_up(size_t variable) const {
    const Node* add = after(variable).producer();
    if (add == nullptr || (add->type != "Add" && add->type != "AddV2")) return false;
    const bool is_first = add->input(0) == before(variable);
    const Value step = invariant(body_, add->input(is_first ? 1 : 0));
    return (is_first || add->input(1) == before(variable)) && step && step.rank() == 0 && known_scalar(step) == 1.0 &&
           is_integer(step.dtype()) && n_.input(variable).rank() == 0;
  }

  // The trip count, if the condition is `counter < limit` or the AND of two such tests; otherwise null.
  Value trips_allowed(const Node* test, bool may_be_pair = true) const {
    if (test != nullptr && test->type == "LogicalAnd" && may_be_pair) {
      const Value first = trips_allowed(test->input(0).producer(), false);
      const Value second = trips_allowed(test->input(1).producer(), false);
      return first && second ? b_.minimum(first, b_.cast(second, first.dtype())) : Value();
    }
    if (test == nullptr || test->type != "Less") return {};
    const std::optional<size_t> counter = input_index(condition_, test->input(0));
    const Value limit = invariant(condition_, test->input(1));
    if (!counter || !limit || !counts_up(*counter)) return {};
    return b_.maximum(b_.minus(limit, n_.input(*counter)), 0.0);
  }

  // The write, if all that the loop does with this list is to set element i in iteration i.
  std::optional<ListWrite> write_in_turn(size_t list) const {
    const Node* writer = after(list).producer();
    const std::optional<ListWrite> write = writer != nullptr ? as_list_write(*writer) : std::nullopt;
    if (!write || write->list != before(list) || before(list).users().size() != 1 || before(list).is_output())
      return {};
    if (!after(list).users().empty() || after(list).data().output_uses != 1) return {};
    if (condition_.inputs()[list].value.is_used() || (write->handle && !invariant(body_, write->handle))) return {};
    const std::optional<size_t> counter = input_index(body_, write->index);
    return counter && counts_up(*counter) && known_scalar(n_.input(*counter)) == 0.0 ? write : std::nullopt;
  }

  bool grows(size_t list) const {
    const ListWrite& write = writes_.at(list);
    return write.handle ? invariant(body_, write.handle).constant().item() != 0 : write.grows;
  }

  // Lists that are written in turn need not be carried: the body gives their elements, and the loop stacks them. If the
  // elements are only concatenated afterwards, their lengths may differ, so the loop joins them as it goes.
  void sort_variables() {
    step_ = body_.clone();
    std::vector<Port> outputs = step_.outputs();
    for (size_t i = 0; i < n_.inputs.size(); ++i) {
      const std::optional<ListWrite> write = write_in_turn(i);
      if (!write) {
        (before(i) == after(i) ? unchanging_ : carried_).push_back(i);
        continue;
      }
      writes_.emplace(i, *write);
      const Node& writer = *outputs[i].value.producer();
      outputs[i].value = writer.input(2);  // the element, in both kinds of write
      const bool joins = is_blank_list(n_.input(i)) && is_only_concatenated(n_.output(i));
      (joins ? joined_ : stacked_).push_back(i);
      if (joins) carried_.push_back(i);
    }
    step_.set_outputs(std::move(outputs));
    step_.prune();
  }

  // Gives the blank lists that are carried the shape that a first iteration shows. A joined list starts with one row
  // that is dropped afterwards, because runtimes' loops cannot carry empty tensors.
  void shape_lists(Values& initial) const {
    const auto is_blank = [&](size_t i) { return is_blank_list(n_.input(i)); };
    require(std::ranges::none_of(unchanging_, is_blank), kUnknownElements);
    if (std::ranges::none_of(carried_, is_blank)) return;
    Builder scratch;
    const Values first = call(scratch, step_, initial);
    for (const size_t i : carried_) {
      if (!is_blank(i)) continue;
      require(!is_blank_list(first[i]) && first[i].rank() > 0, kUnknownElements);
      const Shape item = item_shape(first[i]);
      require(is_known_beforehand(item, n_.inputs), "the elements of a list that it writes may differ in shape");
      initial[i] = writes_.contains(i) ? b_.full(rules::joined({1}, item), 0, first[i].dtype())
                                       : writable_list(b_, initial[i], item);
    }
  }

  Values iterate(Builder& b, const Values& inputs, bool tests_condition) const {
    Values state(n_.inputs.size(), inputs[0]);  // nothing reads the lists that are stacked
    for (size_t i = 0; i < carried_.size(); ++i) state[carried_[i]] = inputs[1 + i];
    for (size_t i = 0; i < unchanging_.size(); ++i) state[unchanging_[i]] = inputs[1 + carried_.size() + i];
    Values next = call(b, step_, state);
    for (const size_t list : joined_) next[list] = b.concat({state[list], next[list]}, 0);
    Values results{tests_condition ? call(b, condition_, next).at(0) : b.scalar(1, DType::boolean)};
    for (const Indices* variables : {&carried_, &stacked_}) {
      for (const size_t i : *variables) results.push_back(next[i]);
    }
    require(std::ranges::none_of(results, is_blank_list), kUnknownElements);
    return results;
  }

  Builder& b_;
  const Node& n_;
  const Graph& condition_;
  const Graph& body_;
  Graph step_;  // the body, giving the new element in place of each list that is written in turn
  Indices carried_, unchanging_, stacked_;
  Indices joined_;  // these are carried too
  std::map<size_t, ListWrite> writes_;
};

Outcome import_while(Builder& b, const Node& n) { return WhileImporter(b, n).run(); }

}  // namespace

CheckedConverters control_converters() {
  return {{"Case", import_case},
          {"If", import_if},
          {"StatelessCase", import_case},
          {"StatelessIf", import_if},
          {"StatelessWhile", import_while},
          {"While", import_while}};
}

}  // namespace opfit::tensorflow::importing
