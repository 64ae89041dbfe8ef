#include "formats/tflite/write_options.h"

#include <algorithm>

#include "formats/tflite/extras.h"
#include "support/error.h"

namespace opfit::tflite {
namespace {

void check_names(const Node& node, const OptionTable& schema) {
  require(!node.attributes.has(extra::kUnknownOptions), "it has options that are newer than opfit");
  for (const Attribute& option : node.attributes) {
    const bool is_listed = std::any_of(schema.fields.begin(), schema.fields.end(),
                                       [&](const Field& field) { return field.name == option.name; });
    require(is_listed || option.name.starts_with('#') || option.name == extra::kCustomOptions,
            "TFLite gives it no option {}", option.name);
  }
}

// The runtime ignores the types in CAST's options, but other tools read them, so they are set from the tensors.
Attributes options_to_write(const Node& node) {
  Attributes options = node.attributes;
  if (node.type == "CAST" && node.domain.empty()) {
    options.set({"in_data_type", tensor_type_of(node.input(0).dtype()).value_or(0)});
    options.set({"out_data_type", tensor_type_of(node.output().dtype()).value_or(0)});
  }
  return options;
}

int64_t number_of(const Attributes& options, const Field& field) {
  const Attribute* option = options.find(field.name);
  const auto* name = option ? std::get_if<std::string>(&option->value) : nullptr;
  if (name == nullptr) return options.integer(field.name, field.fallback);
  const auto found = std::find(field.names.begin(), field.names.end(), *name);
  require(found != field.names.end(), "{} cannot be {}", field.name, *name);
  return found - field.names.begin();
}

Slot write_option(TableWriter& tables, int id, const Field& field, const Attributes& options, const Ints& bodies) {
  switch (field.type) {
    case FieldType::boolean:
    case FieldType::int8:
      return {id, Slot::Form::int8, number_of(options, field), field.fallback};
    case FieldType::int32:
      return {id, Slot::Form::int32, number_of(options, field), field.fallback};
    case FieldType::int64:
      return {id, Slot::Form::int64, number_of(options, field), field.fallback};
    case FieldType::float32:
      return Slot::real(id, static_cast<float>(options.number(field.name, 0)));
    case FieldType::text:
      return {id, tables.text(options.text(field.name))};
    case FieldType::bytes:
      return {id, tables.vector(options.tensor(field.name))};
    case FieldType::booleans:
      return {id, tables.integers(options.integers(field.name), DType::uint8)};
    case FieldType::int32s:
      return {id, tables.integers(options.integers(field.name))};
    case FieldType::int64s:
      return {id, tables.integers(options.integers(field.name), DType::int64)};
    case FieldType::floats:
      return {id, tables.vector(Tensor::of_floats(options.numbers(field.name)))};
    case FieldType::subgraph:
      require(bodies.size() == 1, "it needs one subgraph as {}", field.name);
      return Slot::word(id, bodies[0]);
    case FieldType::subgraphs:
      break;
  }
  return {id, tables.integers(bodies)};
}

}  // namespace

std::vector<Slot> write_options(TableWriter& tables, const Node& node, const OptionTable& schema,
                                const Ints& subgraphs) {
  check_names(node, schema);
  const Attributes options = options_to_write(node);
  std::vector<Slot> fields;
  for (int id = 0; id < std::ssize(schema.fields); ++id) {
    const Field& field = schema.fields[id];
    Ints bodies;
    for (size_t i = 0; i < node.bodies.size(); ++i) {
      if (node.bodies[i].name == field.name) bodies.push_back(subgraphs[i]);
    }
    if (field.name.empty() || (field.is_vector() && !options.has(field.name) && bodies.empty())) continue;
    fields.push_back(write_option(tables, id, field, options, bodies));
  }

  std::vector<Slot> slots;
  // A table without its one vector, such as RESHAPE's, is better left out.
  if (schema.id != 0 && (!fields.empty() || schema.fields.empty())) {
    slots.emplace_back(schema.second ? field::op::options_2 : field::op::options, tables.table(fields));
    slots.push_back(Slot::byte(schema.second ? field::op::options_2_type : field::op::options_type, schema.id));
  }
  if (options.has(extra::kCustomOptions)) {
    slots.emplace_back(field::op::custom_options, tables.vector(options.tensor(extra::kCustomOptions)));
  }
  if (options.has(extra::kMutatingInputs)) {
    slots.emplace_back(field::op::mutating_variable_inputs,
                       tables.integers(options.integers(extra::kMutatingInputs), DType::uint8));
  }
  return slots;
}

}  // namespace opfit::tflite
