#include "formats/onnx/messages.h"

#include <cstring>

#include "formats/common/wire_reader.h"
#include "formats/onnx/elements.h"
#include "formats/onnx/fields.h"
#include "support/error.h"
#include "support/limits.h"

namespace opfit::onnx {
namespace {

std::string read_domain(WireReader& in) {
  const std::string_view domain = in.bytes();
  return std::string(domain == "ai.onnx" ? "" : domain);
}

void read_opset(std::string_view message, OpsetsByDomain& opsets) {
  std::string domain;
  int64_t version = 0;
  for (WireReader in(message); in.next();) {
    if (in.field() == OpsetField::domain) domain = read_domain(in);
    if (in.field() == OpsetField::version) version = in.integer();
  }
  require(version >= 0 && version <= INT32_MAX, "domain \"{}\" has the opset {}", domain, version);
  opsets[domain] = std::max(opsets[domain], static_cast<int>(version));
}

Dim read_dim(std::string_view message, Dim (*new_symbol)(std::string)) {
  int64_t value = -1;
  std::string label;
  for (WireReader in(message); in.next();) {
    if (in.field() == DimField::value) value = in.integer();
    if (in.field() == DimField::param) label = in.text();
  }
  return value >= 0 ? Dim(value) : new_symbol(label);
}

void read_tensor_type(std::string_view message, Dim (*new_symbol)(std::string), ValueInfoMessage& info) {
  for (WireReader in(message); in.next();) {
    if (in.field() == TensorTypeField::elem_type) {
      const int64_t code = in.integer();
      info.type.dtype = dtype_of_element(code);
      if (info.type.dtype == DType::opaque) info.extras = {{kElement, element_name(code)}, {kElementCode, code}};
    } else if (in.field() == TensorTypeField::shape) {
      info.type.ranked = true;
      for (WireReader dims(in.bytes()); dims.next();) {
        if (dims.field() == ShapeField::dim) info.type.shape.push_back(read_dim(dims.bytes(), new_symbol));
        require(info.type.rank() <= limits::kRank, "\"{}\" has more than {} axes", info.name, limits::kRank);
      }
    }
  }
}

const char* container_name(uint32_t field) {
  switch (field) {
    case TypeField::sequence:
      return "sequence";
    case TypeField::map:
      return "map";
    case TypeField::sparse_tensor:
      return "sparse tensor";
    case TypeField::optional:
      return "optional";
    default:
      return nullptr;
  }
}

}  // namespace

AttributeMessage::AttributeMessage(std::string_view message) : whole(message) {
  std::string raw_numbers;
  int64_t seen = AttributeType::undefined;  // the oldest files leave the type out
  for (WireReader in(message); in.next();) {
    // The fields from `f` to `strings` are in the order of their types.
    if (in.field() >= AttributeField::f && in.field() <= AttributeField::strings) seen = in.field() - 1;
    switch (in.field()) {
      case AttributeField::name:
        name = in.text();
        break;
      case AttributeField::ref_attr_name:
        reference = in.text();
        break;
      case AttributeField::type:
        type = in.integer();
        break;
      case AttributeField::f:
        number = in.number();
        break;
      case AttributeField::i:
        integer = in.integer();
        break;
      case AttributeField::s:
      case AttributeField::t:
      case AttributeField::g:
      case AttributeField::sparse_tensor:
        payload = in.bytes();
        break;
      case AttributeField::floats:
        in.append_fixed(raw_numbers);
        break;
      case AttributeField::ints:
        in.append_integers(integers);
        break;
      case AttributeField::strings:
        texts.push_back(in.text());
        break;
      default:
        break;
    }
  }
  if (type == AttributeType::undefined) type = seen;
  require(!name.starts_with('#'), "\"{}\" is not the name of an attribute", name);
  require(raw_numbers.size() % sizeof(float) == 0, "the attribute \"{}\" ends within a number", name);
  numbers.resize(raw_numbers.size() / sizeof(float));
  if (!numbers.empty()) std::memcpy(numbers.data(), raw_numbers.data(), raw_numbers.size());
}

NodeMessage::NodeMessage(std::string_view message) {
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case NodeField::input:
        inputs.push_back(in.bytes());
        break;
      case NodeField::output:
        outputs.push_back(in.bytes());
        break;
      case NodeField::name:
        name = in.text();
        break;
      case NodeField::op_type:
        type = in.text();
        break;
      case NodeField::attribute:
        attributes.push_back(in.bytes());
        break;
      case NodeField::doc_string:
        doc = in.text();
        break;
      case NodeField::domain:
        domain = read_domain(in);
        break;
      case NodeField::metadata_props:
        metadata.push_back(in.bytes());
        break;
      case NodeField::overload:
        overload = in.text();
        break;
      default:
        break;
    }
  }
  require(!type.empty(), "the node \"{}\" has no op type", name);
}

GraphMessage::GraphMessage(std::string_view message) {
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case GraphField::node:
        nodes.push_back(in.bytes());
        break;
      case GraphField::name:
        name = in.text();
        break;
      case GraphField::initializer:
        initializers.push_back(in.bytes());
        break;
      case GraphField::doc_string:
        doc = in.text();
        break;
      case GraphField::input:
        inputs.push_back(in.bytes());
        break;
      case GraphField::output:
        outputs.push_back(in.bytes());
        break;
      case GraphField::value_info:
        value_infos.push_back(in.bytes());
        break;
      case GraphField::sparse_initializer:
        sparse_initializers.push_back(in.bytes());
        break;
      default:
        break;
    }
  }
}

FunctionMessage::FunctionMessage(std::string_view message) {
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case FunctionField::name:
        name = in.text();
        break;
      case FunctionField::input:
        inputs.push_back(in.bytes());
        break;
      case FunctionField::output:
        outputs.push_back(in.bytes());
        break;
      case FunctionField::node:
        nodes.push_back(in.bytes());
        break;
      case FunctionField::opset_import:
        read_opset(in.bytes(), opsets);
        break;
      case FunctionField::domain:
        domain = read_domain(in);
        break;
      case FunctionField::attribute_proto:
        defaults.push_back(in.bytes());
        break;
      case FunctionField::overload:
        overload = in.text();
        break;
      default:
        break;
    }
  }
}

ValueInfoMessage::ValueInfoMessage(std::string_view message, Dim (*new_symbol)(std::string)) {
  std::string_view type_message;
  for (WireReader in(message); in.next();) {
    if (in.field() == ValueInfoField::name) name = in.bytes();
    if (in.field() == ValueInfoField::type) type_message = in.bytes();
    if (in.field() == ValueInfoField::doc_string) doc = in.text();
  }
  for (WireReader in(type_message); in.next();) {
    if (in.field() == TypeField::tensor) {
      read_tensor_type(in.bytes(), new_symbol, *this);
    } else if (const char* container = container_name(in.field())) {
      type = Type::unknown(DType::opaque);
      extras = {{kElement, container}, {kTypeMessage, std::string(type_message)}};
    }
  }
}

ModelMessage::ModelMessage(std::string_view message) {
  Strings keys;
  Strings values;
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case ModelField::ir_version:
        extras.set({"ir_version", in.integer()});
        break;
      case ModelField::producer_name:
        extras.set({"producer", in.text()});
        break;
      case ModelField::producer_version:
        extras.set({"producer_version", in.text()});
        break;
      case ModelField::domain:
        extras.set({"domain", in.text()});
        break;
      case ModelField::model_version:
        extras.set({"model_version", in.integer()});
        break;
      case ModelField::doc_string:
        extras.set({kDoc, in.text()});
        break;
      case ModelField::graph:
        graph = in.bytes();
        break;
      case ModelField::opset_import:
        read_opset(in.bytes(), opsets);
        break;
      case ModelField::functions:
        functions.push_back(in.bytes());
        break;
      case ModelField::metadata_props: {
        auto [key, value] = read_entry(in.bytes());
        keys.push_back(std::move(key));
        values.push_back(std::move(value));
        break;
      }
      default:
        break;
    }
  }
  if (keys.empty()) return;
  extras.set({kMetadataKeys, keys});
  extras.set({kMetadataValues, values});
}

}  // namespace opfit::onnx
