#include <zip.h>

#include <ctime>
#include <deque>

#include "data/npy.h"
#include "support/error.h"

namespace opfit {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

constexpr size_t kChunk = 1 << 20;

Archive open_archive(const ZipSource& source, int flags) {
  zip_t* archive = source ? zip_open_from_source(source.get(), flags, nullptr) : nullptr;
  if (archive) zip_source_keep(source.get());  // the archive frees it too
  return {archive, zip_discard};
}

// An archive may expand to a fixed size plus a multiple of its own. Masks compress a thousandfold, so a limit on the
// ratio alone would reject them.
constexpr uint64_t kFreeExpansion = uint64_t{1} << 30;
constexpr uint64_t kExpansionRatio = 100;

// Unpacks at most the size that the archive states, and subtracts it from the budget `bytes_left`.
Tensor read_member(zip_t* archive, zip_uint64_t index, const std::string& name, uint64_t& bytes_left) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(archive, index, 0), zip_fclose);
  zip_stat_t stated{};
  if (!member || zip_stat_index(archive, index, 0, &stated) != 0) {
    bad_input("cannot read {}: {}", name, zip_strerror(archive));
  }
  if (stated.size > bytes_left) {
    bad_input("cannot read {}: an archive may expand to {} GB plus {} times its size; save it uncompressed", name,
              kFreeExpansion >> 30, kExpansionRatio);
  }
  bytes_left -= stated.size;
  const std::shared_ptr<std::byte[]> bytes = std::make_unique_for_overwrite<std::byte[]>(stated.size + 1);
  uint64_t size = 0;
  // Reading on to the end is what tests the checksum.
  while (const zip_int64_t count = zip_fread(member.get(), bytes.get() + size, stated.size + 1 - size)) {
    if (count < 0) bad_input("cannot read {}: {}", name, zip_file_strerror(member.get()));
    size += count;
  }
  if (size != stated.size) bad_input("cannot read {}: it does not have the {} bytes that it states", name, stated.size);
  return parse_npy({bytes.get(), size}, name, bytes);
}

// A fixed date, so that the same tensors give the same bytes. Zip files hold local time.
std::time_t earliest_zip_time() {
  std::tm date{.tm_hour = 12, .tm_mday = 1, .tm_year = 80, .tm_isdst = -1};
  return std::mktime(&date);
}

}  // namespace

NamedTensors read_npz(const Path& path) {
  const MappedFile file(path);
  const ZipSource source(zip_source_buffer_create(file.bytes().data(), file.bytes().size(), 0, nullptr),
                         zip_source_free);
  const Archive archive = open_archive(source, ZIP_RDONLY);
  if (!archive || file.bytes().empty()) bad_input("cannot read {}: it is cut short, or no .npz file", path.string());

  uint64_t bytes_left = kFreeExpansion + kExpansionRatio * file.bytes().size();
  NamedTensors tensors;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* entry = zip_get_name(archive.get(), i, ZIP_FL_ENC_RAW);
    std::string name = entry ? entry : "";
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    const std::string shown = fmt::format("\"{}\" in {}", name, path.string());
    tensors.push_back({name, read_member(archive.get(), i, shown, bytes_left)});
  }
  return tensors;
}

void write_npz(const Path& path, const NamedTensors& tensors) {
  const ZipSource memory(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  Archive archive = open_archive(memory, ZIP_TRUNCATE);
  const auto check = [&](bool succeeded) {
    if (!succeeded)
      bad_input("cannot write {}: {}", path.string(), archive ? zip_strerror(archive.get()) : "no memory");
  };
  check(archive != nullptr);

  std::deque<std::string> members;  // libzip reads them when the archive is closed
  for (const auto& [name, tensor] : tensors) {
    const std::string entry = name + ".npy";
    if (zip_name_locate(archive.get(), entry.c_str(), 0) >= 0) continue;  // one tensor, output twice
    const Tensor stored = as_numpy_dtype(tensor);
    std::string& member = members.emplace_back(npy_header(stored));
    member.append(reinterpret_cast<const char*>(stored.bytes().data()), stored.bytes().size());
    zip_source_t* source = zip_source_buffer(archive.get(), member.data(), member.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), entry.c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) zip_source_free(source);
    check(index >= 0);
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_mtime(archive.get(), index, earliest_zip_time(), 0);
  }
  check(zip_close(archive.get()) == 0);
  static_cast<void>(archive.release());  // closing freed it

  StagedFiles files(path);
  Sink& sink = files.create();
  check(zip_source_open(memory.get()) == 0);
  std::string chunk(kChunk, '\0');
  while (const zip_int64_t size = zip_source_read(memory.get(), chunk.data(), chunk.size())) {
    check(size > 0);
    sink.write(std::string_view(chunk).substr(0, size));
  }
  zip_source_close(memory.get());
  files.commit();
}

}  // namespace opfit
