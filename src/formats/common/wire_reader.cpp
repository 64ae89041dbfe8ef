#include "formats/common/wire_reader.h"

#include "support/error.h"

namespace opfit {

using Wire = protozero::pbf_wire_type;

bool WireReader::next() {
  if (pending_) reader_.skip();
  pending_ = reader_.next();
  return pending_;
}

void WireReader::take(Wire expected) {
  require(reader_.wire_type() == expected, "field {} is stored in the wrong form", field());
  pending_ = false;
}

int64_t WireReader::integer() {
  take(Wire::varint);
  return reader_.get_int64();
}

float WireReader::number() {
  take(Wire::fixed32);
  return reader_.get_float();
}

std::string_view WireReader::bytes() {
  take(Wire::length_delimited);
  const protozero::data_view view = reader_.get_view();
  return {view.data(), view.size()};
}

void WireReader::append_integers(Ints& values) {
  if (!is_packed()) return values.push_back(integer());
  const std::string_view packed = bytes();
  const char* const end = packed.data() + packed.size();
  for (const char* at = packed.data(); at != end;) {
    values.push_back(static_cast<int64_t>(protozero::decode_varint(&at, end)));
  }
}

void WireReader::append_fixed(std::string& raw) {
  const auto append = [&](auto value) { raw.append(reinterpret_cast<const char*>(&value), sizeof value); };
  if (is_packed()) {
    raw += bytes();
  } else if (reader_.wire_type() == Wire::fixed64) {
    take(Wire::fixed64);
    append(reader_.get_fixed64());
  } else {
    take(Wire::fixed32);
    append(reader_.get_fixed32());
  }
}

std::pair<std::string, std::string> read_entry(std::string_view message) {
  std::pair<std::string, std::string> entry;
  for (WireReader in(message); in.next();) {
    if (in.field() == 1) entry.first = in.text();
    if (in.field() == 2) entry.second = in.text();
  }
  return entry;
}

}  // namespace opfit
