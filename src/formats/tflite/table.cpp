#include "formats/tflite/table.h"

#include <flatbuffers/string.h>
#include <flatbuffers/table.h>

#include <algorithm>
#include <limits>

#include "support/error.h"

namespace opfit::tflite {
namespace {

flatbuffers::voffset_t slot(int field) { return static_cast<flatbuffers::voffset_t>(4 + 2 * field); }

void verify(bool is_sound) { require(is_sound, "it is cut short or damaged: an offset leads outside the file"); }

const uint8_t* followed(const flatbuffers::Verifier& verifier, const uint8_t* start, const uint8_t* at) {
  const flatbuffers::uoffset_t distance = verifier.VerifyOffset(static_cast<size_t>(at - start));
  verify(distance != 0);
  return at + distance;
}

}  // namespace

struct Table::File {
  const uint8_t* start;
  flatbuffers::Verifier verifier;
  int64_t allowance;
};

Table Table::root(Bytes file) {
  // Only the first 2 GB can be reached by offsets; larger weights lie behind them.
  const size_t size = std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  const auto* start = reinterpret_cast<const uint8_t*>(file.data());
  const flatbuffers::Verifier verifier(start, size, /*max_depth*/ 1, std::numeric_limits<uint32_t>::max());
  const int64_t allowance = 16 * std::ssize(file) + (int64_t{1} << 24);
  return {std::make_shared<File>(File{start, verifier, allowance}), followed(verifier, start, start)};
}

Table::Table(std::shared_ptr<File> file, const uint8_t* at)
    : file_(std::move(file)), table_(reinterpret_cast<const flatbuffers::Table*>(at)) {
  constexpr int64_t kTableWork = 64;
  spend(kTableWork);
  verify(table_->VerifyTableStart(file_->verifier) && file_->verifier.EndTable());
}

void Table::spend(int64_t work) const {
  if (!file_) return;
  file_->allowance -= work;
  require(file_->allowance >= 0, "it describes far more than a file of its size can hold");
}

bool Table::has(int field) const { return table_ != nullptr && table_->CheckField(slot(field)); }

bool Table::has_fields_from(int first) const {
  if (table_ == nullptr) return false;
  const int count = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table_->GetVTable()) / 2 - 2;
  spend(std::max(count, 0));
  for (int field = first; field < count; ++field) {
    if (has(field)) return true;
  }
  return false;
}

const std::byte* Table::scalar_at(int field, size_t size) const {
  if (!has(field)) return nullptr;
  const uint8_t* at = table_->GetAddressOf(slot(field));
  verify(file_->verifier.Verify(static_cast<size_t>(at - file_->start), size));
  return reinterpret_cast<const std::byte*>(at);
}

const uint8_t* Table::target_of(int field) const {
  return has(field) ? followed(file_->verifier, file_->start, table_->GetAddressOf(slot(field))) : nullptr;
}

Bytes Table::elements(int field, size_t element_size) const {
  const uint8_t* vector = target_of(field);
  if (vector == nullptr) return {};
  verify(file_->verifier.VerifyVectorOrString(vector, element_size));
  const size_t count = flatbuffers::ReadScalar<flatbuffers::uoffset_t>(vector);
  return {reinterpret_cast<const std::byte*>(vector) + sizeof(flatbuffers::uoffset_t), count * element_size};
}

Tensor Table::vector(int field, DType dtype) const {
  const Bytes bytes = elements(field, byte_size(dtype));
  spend(std::ssize(bytes));
  return Tensor::view(dtype, {std::ssize(bytes) / byte_size(dtype)}, bytes, nullptr);
}

Ints Table::integers(int field, DType dtype) const { return vector(field, dtype).ints(); }

std::vector<float> Table::floats(int field) const { return vector(field, DType::float32).floats(); }

std::string Table::text(int field) const {
  const Bytes bytes = elements(field);
  spend(std::ssize(bytes));
  return std::string(as_text(bytes));
}

std::vector<std::string> Table::texts(int field) const {
  const Bytes offsets = elements(field, sizeof(flatbuffers::uoffset_t));
  std::vector<std::string> all;
  for (size_t at = 0; at < offsets.size(); at += sizeof(flatbuffers::uoffset_t)) {
    const uint8_t* text = followed(file_->verifier, file_->start, reinterpret_cast<const uint8_t*>(&offsets[at]));
    verify(file_->verifier.VerifyVectorOrString(text, 1));
    const auto* string = reinterpret_cast<const flatbuffers::String*>(text);
    spend(int64_t{string->size()} + int64_t{sizeof(std::string)});
    all.push_back(string->str());
  }
  return all;
}

Table Table::table(int field) const {
  const uint8_t* at = target_of(field);
  return at == nullptr ? Table() : Table(file_, at);
}

std::vector<Table> Table::tables(int field) const {
  const Bytes offsets = elements(field, sizeof(flatbuffers::uoffset_t));
  std::vector<Table> all;
  for (size_t at = 0; at < offsets.size(); at += sizeof(flatbuffers::uoffset_t)) {
    all.push_back({file_, followed(file_->verifier, file_->start, reinterpret_cast<const uint8_t*>(&offsets[at]))});
  }
  return all;
}

}  // namespace opfit::tflite
