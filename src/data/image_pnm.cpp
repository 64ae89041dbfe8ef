#include <algorithm>

#include "data/image_decoders.h"
#include "support/error.h"
#include "support/words.h"

// stb reads these too, but leaves 16-bit values in the file's byte order.
namespace opfit {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

// Takes a number of the header, with the blanks and comments before it and the one blank after it.
int64_t take_number(std::string_view& rest, const MappedFile& file) {
  const auto skip_to = [&](size_t place) {
    if (place == std::string_view::npos) picture_is_cut_short(file);
    rest.remove_prefix(place);
  };
  skip_to(rest.find_first_not_of(kBlanks));
  while (rest.starts_with('#')) {
    skip_to(rest.find_first_of("\r\n"));
    skip_to(rest.find_first_not_of(kBlanks));
  }
  const std::optional<int64_t> number = parse_integer(rest.substr(0, rest.find_first_of(kBlanks)));
  if (!number) picture_is_cut_short(file);
  skip_to(rest.find_first_of(kBlanks));
  rest.remove_prefix(1);
  return *number;
}

}  // namespace

Image decode_pnm(const MappedFile& file, int channels) {
  const int stored = file.text().starts_with("P5") ? 1 : 3;
  std::string_view rest = file.text().substr(2);
  const int64_t width = take_number(rest, file);
  const int64_t height = take_number(rest, file);
  const bool is_wide = take_number(rest, file) > UINT8_MAX;
  check_picture_size(file, height, width);
  const int64_t count = height * width * stored;
  if (std::ssize(rest) < count * (is_wide ? 2 : 1)) picture_is_cut_short(file);

  const auto* bytes = reinterpret_cast<const uint8_t*>(rest.data());
  if (!is_wide) return image_from(bytes, height, width, stored, channels);
  std::vector<uint16_t> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = bytes[2 * i] * 256 + bytes[2 * i + 1];
  return image_from(values.data(), height, width, stored, channels);
}

}  // namespace opfit
