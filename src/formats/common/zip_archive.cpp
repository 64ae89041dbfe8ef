#include "formats/common/zip_archive.h"

#include <zip.h>

#include <algorithm>

#include "support/error.h"

namespace opfit {

ZipArchive::ZipArchive(MappedFile file)
    : file_(std::move(file)), expansion_left_((uint64_t{1} << 30) + 100 * file_.bytes().size()) {
  source_ = zip_source_buffer_create(file_.bytes().data(), file_.bytes().size(), 0, nullptr);
  zip_t* opened = zip_open_from_source(source_, ZIP_RDONLY, nullptr);
  if (opened == nullptr) {
    zip_source_free(source_);
    bad_input("{} is a damaged or truncated zip archive; download or export it again", file_.path().string());
  }
  zip_.reset(opened, zip_discard);
}

Strings ZipArchive::names() const {
  Strings all;
  for (zip_int64_t i = 0; i < zip_get_num_entries(zip_.get(), 0); ++i) {
    if (const char* name = zip_get_name(zip_.get(), i, 0)) all.emplace_back(name);
  }
  return all;
}

bool ZipArchive::has(const std::string& name) const { return zip_name_locate(zip_.get(), name.c_str(), 0) >= 0; }

ZipArchive::Member ZipArchive::read(const std::string& name) {
  const auto check = [&](bool holds, std::string_view fault) {
    if (!holds) bad_input("{}: its member {} {}", file_.path().string(), name, fault);
  };
  zip_stat_t stated{};
  check(zip_stat(zip_.get(), name.c_str(), 0, &stated) == 0, "is missing");
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(zip_.get(), stated.index, 0),
                                                                  zip_fclose);
  check(member != nullptr, "is damaged, encrypted, or compressed by an unknown method");
  if (stated.size == 0) return {{}, file_.mapping()};

  if (stated.comp_method == ZIP_CM_STORE) {
    // libzip does not tell where a member starts, but reading one byte leaves its source just past that.
    std::byte first{};
    check(stated.comp_size == stated.size && zip_fread(member.get(), &first, 1) == 1, "is damaged");
    const auto start = static_cast<uint64_t>(zip_source_tell(source_) - 1);
    const Bytes all = file_.bytes();
    check(start < all.size() && stated.size <= all.size() - start && all[start] == first, "is cut short");
    return {all.subspan(start, stated.size), file_.mapping()};
  }

  check(stated.size <= expansion_left_, "would expand the archive past 1 GB plus 100 times its size");
  expansion_left_ -= stated.size;
  // The buffer grows with the data, so a false size allocates nothing. Reading to the end checks the checksum.
  constexpr uint64_t kPiece = uint64_t{1} << 20;
  const auto contents = std::make_shared<std::vector<std::byte>>();
  for (zip_int64_t count = 1; count > 0;) {
    const size_t before = contents->size();
    const uint64_t wanted = std::min(kPiece, stated.size - before + 1);
    contents->resize(before + wanted);
    count = zip_fread(member.get(), contents->data() + before, wanted);
    check(count >= 0 && before + count <= stated.size, "is damaged");
    contents->resize(before + count);
  }
  check(contents->size() == stated.size, "is cut short");
  return {*contents, contents};
}

}  // namespace opfit
