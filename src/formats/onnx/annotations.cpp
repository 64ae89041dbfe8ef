#include "formats/onnx/annotations.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "formats/common/wire_reader.h"
#include "formats/onnx/defaults.h"
#include "formats/onnx/fields.h"

namespace opfit::onnx {
namespace {

// Calls `visit` with the number and the whole encoding of each field.
void for_each_field(std::string_view message, const std::function<void(uint32_t, std::string_view)>& visit) {
  protozero::pbf_reader reader(message.data(), message.size());
  for (size_t start = 0; reader.next(); start = message.size() - reader.length()) {
    const uint32_t field = reader.tag();
    reader.skip();
    visit(field, message.substr(start, message.size() - reader.length() - start));
  }
}

std::string without_fields(std::string_view message, std::initializer_list<uint32_t> unwanted) {
  std::string kept;
  for_each_field(message, [&](uint32_t field, std::string_view encoded) {
    if (std::ranges::count(unwanted, field) == 0) kept += encoded;
  });
  return kept;
}

std::string plain_attribute(std::string_view message) {
  std::string kept = without_fields(message, {AttributeField::doc_string, AttributeField::t, AttributeField::tensors});
  protozero::pbf_writer out(kept);
  for (WireReader in(message); in.next();) {
    const uint32_t field = in.field();
    if (field != AttributeField::t && field != AttributeField::tensors) continue;
    out.add_bytes(field, without_fields(in.bytes(), {TensorField::doc_string, TensorField::external_data,
                                                     TensorField::data_location, TensorField::metadata_props}));
  }
  return kept;
}

}  // namespace

void remove_annotations(Attributes& holder) {
  for (const Attribute& each : Attributes(holder)) {
    const bool is_verbatim = each.name.starts_with(kVerbatim);
    const bool is_remark = std::string_view(each.name).substr(is_verbatim ? kVerbatim.size() : 0).starts_with("__");
    if (each.name == kDoc || each.name == kNodeDoc || is_remark) {
      holder.erase(each.name);
    } else if (is_verbatim) {
      holder.set({each.name, plain_attribute(holder.text(each.name))});
    } else if (each.name == kInputDeclaration) {
      holder.set({each.name, without_fields(holder.text(each.name),
                                            {ValueInfoField::doc_string, ValueInfoField::metadata_props})});
    }
  }
}

}  // namespace opfit::onnx
