#include "formats/onnx/import/sequence_holder.h"

#include <algorithm>

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "formats/onnx/onnx.h"

namespace opfit::onnx::importing {
namespace {

constexpr const char* kHolding = "#holding";
constexpr const char* kSizes = "#sizes";
constexpr std::string_view kNoElements = "SequenceEmpty";

bool is_holder(const Node* n) { return n != nullptr && n->attributes.has(kHolding); }

Value held(Builder& b, const Node& n, Holding holding, std::string_view type, const Values& inputs,
           Attributes attributes) {
  Node holder;
  holder.dialect = kDialect;
  holder.type = type;
  holder.version = n.version;
  holder.inputs = inputs;
  holder.attributes = std::move(attributes);
  holder.attributes.set({kHolding, static_cast<int>(holding)});
  const Value sequence = b.append(std::move(holder), {Type{DType::opaque}}).output();
  if (n.outputs.size() == 1) sequence.data().extras = n.output().data().extras;
  return sequence;
}

// Whether the holder is a valid ONNX node that produces exactly its sequence, so that it can stay in an ONNX file.
bool can_be_written(const Node& holder) {
  if (holder.type == kNoElements) return !holder.sources.empty() && holder.sources[0]->op == kNoElements;
  return holding_of(holder.output()) != Holding::ragged;
}

// The dtype and the common sizes of a sequence's elements. Nothing if it is known to be empty.
std::optional<std::pair<DType, Ints>> element_type(Value sequence) {
  const Values tensors = tensors_of(sequence);
  if (tensors.empty()) return std::nullopt;
  Ints sizes = fixed_sizes(tensors[0].shape());
  const Holding holding = holding_of(sequence);
  if (holding == Holding::ragged) {
    sizes = sequence.producer()->attributes.integers(kSizes);
  } else if (holding == Holding::rows) {
    sizes.erase(sizes.begin());
  } else {
    for (const Value element : tensors) sizes = common_sizes(sizes, fixed_sizes(element.shape()));
  }
  return std::pair(tensors[0].dtype(), sizes);
}

Problems remaining_sequences(const Graph& graph, bool writable_ones_may_stay) {
  Problems problems;
  for_each_node(graph, [&](const Node& n) {
    if (!is_holder(&n) || (writable_ones_may_stay && can_be_written(n))) return;
    problems.push_back(Problem::at(n, "its sequence is an output of the model; only tensors may be"));
  });
  return problems;
}

bool may_make_ragged_list(const Node& n) {
  return !n.bodies.empty() || n.type == "SplitToSequence" || n.type == "SequenceInsert" || n.type == "SequenceErase";
}

}  // namespace

Holding holding_of(Value x) {
  if (!x || x.dtype() != DType::opaque) return Holding::tensor;
  require(is_holder(x.producer()), "\"{}\" is no tensor, and no sequence that the model makes of tensors", x.name());
  return static_cast<Holding>(x.producer()->attributes.integer(kHolding));
}

Value sequence_of(Builder& b, const Node& n, const Values& elements) {
  return held(b, n, Holding::elements, elements.empty() ? kNoElements : "SequenceConstruct", elements,
              n.type == kNoElements ? n.attributes : Attributes());
}

Value sequence_of_rows(Builder& b, const Node& n, Value stack) {
  return held(b, n, Holding::rows, "SplitToSequence", {stack}, {{"keepdims", 0}});
}

Value sequence_of(Builder& b, const Node& n, const RaggedList& list) {
  return held(b, n, Holding::ragged, "RaggedList", {list.data, list.table}, {{kSizes, list.sizes}});
}

Values tensors_of(Value sequence) {
  require(holding_of(sequence) != Holding::tensor, "{}: it takes a sequence, and is given a tensor", kInvalid);
  return sequence.producer()->inputs;
}

RaggedList as_ragged(Builder& b, Value sequence) {
  const Values tensors = tensors_of(sequence);
  require(!tensors.empty(), "the sequence is empty");
  const auto [dtype, sizes] = *element_type(sequence);
  if (holding_of(sequence) == Holding::ragged) return {tensors[0], tensors[1], sizes};
  if (holding_of(sequence) == Holding::rows) return RaggedList::of_rows(b, tensors[0]);
  RaggedList list = RaggedList::empty(b, dtype, sizes);
  for (const Value element : tensors) list = list.with(b, list.length(), element);
  return list;
}

Packing::Packing(const Values& values) {
  for (const Value x : values) {
    Form& form = forms_.emplace_back(Form{.holding = holding_of(x)});
    if (form.holding == Holding::tensor) continue;
    form.tensors = tensors_of(x).size();
    // Ignore a refusal here: elements of different ranks can be passed as separate tensors, though not as a RaggedList.
    attempt([&] {
      if (const auto type = element_type(x)) std::tie(form.dtype, form.sizes) = *type;
      return Outcome::no_match();
    });
  }
}

bool Packing::widen(const Values& others) {
  require(others.size() == forms_.size(), "one subgraph gives {} values where {} are expected", others.size(),
          forms_.size());
  const std::vector<Form> before = forms_;
  const Packing other(others);
  for (size_t i = 0; i < forms_.size(); ++i) {
    Form& form = forms_[i];
    const Form& next = other.forms_[i];
    require((form.holding == Holding::tensor) == (next.holding == Holding::tensor),
            "a value is a tensor on one path, and a sequence on another");
    const bool is_alike = form.holding == next.holding && form.tensors == next.tensors;
    if (is_alike && form.holding != Holding::ragged) {
      // No repacking is needed. The sizes are tracked only in case a later call has to switch to a RaggedList.
      if (form.sizes.size() == next.sizes.size()) form.sizes = common_sizes(form.sizes, next.sizes);
      continue;
    }
    if (form.tensors == 0) form = next;
    if (next.tensors > 0) {
      require(form.dtype != DType::unknown && form.dtype == next.dtype,
              "a sequence that changes at run time holds tensors of different types or ranks");
      form.sizes = common_sizes(form.sizes, next.sizes);
    }
    form.holding = Holding::ragged;
    form.tensors = 2;
  }
  return forms_ != before;
}

Values Packing::with_open_lengths(Builder& b, Values tensors) const {
  auto next = tensors.begin();
  for (const Form& form : forms_) {
    for (size_t i = 0; i < form.tensors; ++i, ++next) {
      if (form.holding != Holding::ragged || !next->dim(0).is_known()) continue;
      const Dim length = Dim::symbol();
      b.add_verbatim(AsDim{length}, {b.dim(next->dim(0))});
      *next = b.reshape(*next, rules::with_size(next->shape(), 0, length));
    }
  }
  return tensors;
}

Values Packing::pack(Builder& b, const Values& values) const {
  Values tensors;
  for (size_t i = 0; i < forms_.size(); ++i) {
    const Form& form = forms_[i];
    Values parts = form.holding == Holding::tensor ? Values{values.at(i)} : tensors_of(values.at(i));
    if (form.holding == Holding::ragged) {
      const RaggedList list = parts.empty() ? RaggedList::empty(b, form.dtype, form.sizes) : as_ragged(b, values[i]);
      parts = {list.data, list.table};
    }
    tensors.insert(tensors.end(), parts.begin(), parts.end());
  }
  return tensors;
}

Values Packing::unpack(Builder& b, const Node& n, const Values& tensors) const {
  Values values;
  auto next = tensors.begin();
  for (const Form& form : forms_) {
    const Values parts(next, next + static_cast<ptrdiff_t>(form.tensors));
    next += std::ssize(parts);
    values.push_back(form.holding == Holding::tensor     ? parts[0]
                     : form.holding == Holding::elements ? sequence_of(b, n, parts)
                     : form.holding == Holding::rows ? sequence_of_rows(b, n, parts[0])
                                                     : sequence_of(b, n, RaggedList{parts[0], parts[1], form.sizes}));
  }
  values.insert(values.end(), next, tensors.end());
  return values;
}

Problems import_with_sequences(Graph& graph, const ImportOptions& options) {
  bool has_sequences = false;
  for_each_node(graph, [&](const Node& n) { has_sequences |= n.type.find("Sequence") != std::string::npos; });
  Graph as_read = options.same_format && has_sequences ? graph.clone() : Graph();
  Problems problems = import_graph(graph, find_converter, options);
  if (options.same_format && !remaining_sequences(graph, true).empty()) {
    graph = std::move(as_read);
    ImportOptions keeping = options;
    keeping.should_stay = [&](const Node& n) {
      return may_make_ragged_list(n) || (options.should_stay && options.should_stay(n));
    };
    problems = import_graph(graph, find_converter, keeping);
  }
  return problems.empty() ? remaining_sequences(graph, options.same_format) : problems;
}

}  // namespace opfit::onnx::importing
