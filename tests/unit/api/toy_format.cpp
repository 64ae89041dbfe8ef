#include <algorithm>
#include <sstream>

#include "formats/common/import.h"
#include "toy.h"

namespace opfit::toy {
namespace {

constexpr Dialect kDialect{"toy", "Toy"};

Match recognize(const MappedFile& file) { return file.text().starts_with("toy ") ? Match::certain : Match::none; }

Model read(const MappedFile& file) {
  std::istringstream words{std::string(file.text())};
  std::string word;
  int64_t length = 0;
  if (!(words >> word >> length) || length < 1) bad_input("{} gives no length", file.path().string());

  Model model{.origin = kDialect};
  Value x = model.graph.add_input({DType::float32, {1, length}}, "x");
  while (words >> word) {
    double by = 0;
    if (!(words >> by)) bad_input("{}: \"{}\" needs a number", file.path().string(), word);
    Node node;
    node.dialect = kDialect;
    node.type = word;
    node.name = fmt::format("step{}", model.graph.size());
    node.attributes = {{"by", by}};
    node.inputs = {x};
    node.outputs = {model.graph.add_value(x.type(), node.name)};
    node.sources = {std::make_shared<Source>(Source{static_cast<int>(model.graph.size()), node.type, node.name})};
    x = model.graph.append(std::move(node)).output();
  }
  model.graph.add_output(x, "y");
  return model;
}

Outcome import_scale(Builder& b, const Node& n) { return b.times(n.input(0), n.attributes.number("by")); }
Outcome import_shift(Builder& b, const Node& n) { return b.plus(n.input(0), n.attributes.number("by")); }

constexpr OpConverter kConverters[] = {{"scale", import_scale}, {"shift", import_shift}};

const OpConverter* find_converter(const Node& n) {
  const auto* found = std::ranges::find(kConverters, n.type, &OpConverter::op);
  return found == std::end(kConverters) ? nullptr : found;
}

Problems import_ops(Model& model, const ImportOptions& options) {
  return import_graph(model.graph, find_converter, options);
}

Strings imported_ops() {
  Strings names;
  for (const OpConverter& converter : kConverters) names.emplace_back(converter.op);
  return names;
}

constexpr Importer kImporter{
    .recognize = recognize, .read = read, .import_ops = import_ops, .imported_ops = imported_ops};

}  // namespace

constinit const Format kFormat{.dialect = kDialect, .extension = ".toy", .importer = &kImporter};

}  // namespace opfit::toy
