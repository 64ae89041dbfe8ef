#include "formats/common/metadata.h"

#include <yaml-cpp/binary.h>

#include <iterator>
#include <sstream>

#include "formats/common/json.h"

namespace opfit {
namespace {

constexpr std::string_view kDataUrl = "data:application/octet-stream;base64,";

}  // namespace

std::string value_of(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  return found == metadata.end() ? std::string() : found->second;
}

Strings words_of(const std::string& text) {
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

bool is_text(std::string_view bytes) {
  return bytes.find('\0') == std::string_view::npos && parse_json(json_text(bytes)) == bytes;
}

std::string encoded_as_text(const std::string& bytes) {
  if (is_text(bytes)) return bytes;
  return prefixed(kDataUrl, YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()));
}

std::string decoded_from_text(const std::string& text) {
  if (!text.starts_with(kDataUrl)) return text;
  const std::vector<unsigned char> decoded = YAML::DecodeBase64(text.substr(kDataUrl.size()));
  const std::string bytes(decoded.begin(), decoded.end());
  return encoded_as_text(bytes) == text ? bytes : text;
}

}  // namespace opfit
