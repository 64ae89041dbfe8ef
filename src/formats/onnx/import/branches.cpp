#include "formats/onnx/import/branches.h"

#include <algorithm>
#include <exception>

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "formats/onnx/import/sequence_holder.h"
#include "formats/onnx/onnx.h"

namespace opfit::onnx::importing {
namespace {

constexpr const char* kThen = "then_branch";
constexpr const char* kElse = "else_branch";
constexpr const char* kTaken = "#taken";    // an attribute of an If: the branch to inline in its place
constexpr const char* kNumber = "#number";  // an attribute of an If: its number, to throw in UnevenIf

// Thrown by a numbered If whose branches give results of different ranks. It is not a Refusal, so it aborts the whole
// tentative import.
struct UnevenIf : std::exception {
  explicit UnevenIf(int64_t place) : number(place) {}
  int64_t number;
};

std::vector<Node*> ifs_in(Graph& graph) {
  std::vector<Node*> found;
  for_each_graph(graph, [&](Graph& part) {
    for (Node* node : part.nodes()) {
      if (node->dialect == kDialect && node->domain.empty() && node->type == "If") found.push_back(node);
    }
  });
  return found;
}

std::optional<size_t> first_uneven(const Graph& graph, const std::vector<bool>& is_seen) {
  Graph scratch = graph.clone();
  const std::vector<Node*> ifs = ifs_in(scratch);
  for (size_t i = 0; i < ifs.size(); ++i) {
    if (!is_seen[i]) ifs[i]->attributes.set({kNumber, i});
  }
  try {
    import_graph(scratch, find_converter, {});
  } catch (const UnevenIf& uneven) {
    return uneven.number;
  }
  return std::nullopt;
}

bool is_invalid_with(const Graph& graph, size_t number, const char* branch) {
  Graph scratch = graph.clone();
  ifs_in(scratch)[number]->attributes.set({kTaken, branch});
  const Problems problems = import_graph(scratch, find_converter, {});
  return std::any_of(problems.begin(), problems.end(),
                     [](const Problem& problem) { return problem.reason.find(kInvalid) != std::string::npos; });
}

}  // namespace

Outcome import_if(Builder& b, const Node& n) {
  const Value condition = b.reshape(n.input(0), {});
  const Values captures(n.inputs.begin() + 1, n.inputs.end());
  if (n.attributes.has(kTaken)) return import_body(b, n.body(n.attributes.text(kTaken)), captures, find_converter);

  if (condition.is_constant()) {
    return import_body(b, n.body(condition.constant().item() != 0 ? kThen : kElse), captures, find_converter);
  }

  const Packing arguments(captures);
  std::optional<Packing> packing;  // of the results
  std::optional<Ints> first_ranks;
  const auto maker = [&](const char* role) {
    return [&, role](Builder& body, const Values& inputs) {
      const Values results = import_body(body, n.body(role), arguments.unpack(body, n, inputs), find_converter);
      Ints ranks;
      for (const Value result : results) ranks.push_back(result.rank());
      if (first_ranks && *first_ranks != ranks) {
        if (n.attributes.has(kNumber)) throw UnevenIf(n.attributes.integer(kNumber));
        decline("its branches give results of ranks {} and {}; fix the condition, say with --shape", *first_ranks,
                ranks);
      }
      first_ranks = ranks;
      if (!packing) {
        packing.emplace(results);
      } else if (packing->widen(results)) {
        throw Repacked();
      }
      return packing->pack(body, results);
    };
  };
  for (;;) {
    try {
      const Values results = b.branch(condition, arguments.pack(b, captures), maker(kThen), maker(kElse));
      return packing->unpack(b, n, results);
    } catch (const Repacked&) {  // build again, so that the first branch also uses the wider packing
    }
  }
}

Strings settle_uneven_branches(Graph& graph) {
  constexpr size_t kMostRounds = 64;
  const std::vector<Node*> ifs = ifs_in(graph);
  std::vector<bool> is_seen(ifs.size());
  Strings notes;
  for (size_t round = 0; round < std::min(ifs.size(), kMostRounds); ++round) {
    const std::optional<size_t> number = first_uneven(graph, is_seen);
    if (!number) break;
    is_seen[*number] = true;
    const bool then_fails = is_invalid_with(graph, *number, kThen);
    if (then_fails == is_invalid_with(graph, *number, kElse)) continue;
    const char* taken = then_fails ? kElse : kThen;
    ifs[*number]->attributes.set({kTaken, taken});
    notes.push_back(fmt::format("If \"{}\" always takes its {}, because later layers cannot take the other's result.",
                                Problem::at(*ifs[*number], {}).layer.name, taken));
  }
  return notes;
}

}  // namespace opfit::onnx::importing
