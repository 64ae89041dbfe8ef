#pragma once

#include <protozero/pbf_reader.hpp>

#include "graph/attributes.h"

namespace opfit {

// Iterates over the fields of one protobuf message. Each getter checks the wire type, which protozero only asserts. A
// field that is not read is skipped. A damaged message throws a Refusal or a protozero::exception.
class WireReader {
 public:
  explicit WireReader(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next();
  uint32_t field() const { return reader_.tag(); }

  int64_t integer();
  float number();
  std::string_view bytes();
  std::string text() { return std::string(bytes()); }
  // Repeated fields, packed or not.
  void append_integers(Ints& values);
  void append_fixed(std::string& raw);
  bool is_packed() const { return reader_.wire_type() == protozero::pbf_wire_type::length_delimited; }

 private:
  void take(protozero::pbf_wire_type expected);

  protozero::pbf_reader reader_;
  bool pending_ = false;
};

std::pair<std::string, std::string> read_entry(std::string_view message);  // of a map: a key and its value

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

}  // namespace opfit
