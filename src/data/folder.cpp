#include "data/folder.h"

#include <algorithm>
#include <map>
#include <set>

#include "data/vendor_tensor.h"
#include "support/error.h"
#include "support/platform/paths.h"
#include "support/words.h"

namespace opfit {
namespace {

namespace fs = std::filesystem;

bool has_extension(const Path& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::find(extensions, extension_of(path)) != extensions.end();
}

void refuse_unreadable(const Path& file) {
  if (has_extension(file, {".heic", ".heif", ".avif", ".jxl", ".jp2", ".exr"})) {
    bad_input("{} is a kind of picture that opfit cannot read; save it as JPEG or PNG, or move it out of the folder",
              file.string());
  }
  if (has_extension(file, {".m4a", ".aac", ".wma"})) {
    bad_input("{} is a kind of sound that opfit cannot read; save it as WAV or FLAC, or move it out of the folder",
              file.string());
  }
}

// Lists a folder recursively. A subfolder that several links lead to is entered once, which also ends cycles.
class Listing {
 public:
  explicit Listing(const Path& root) {
    enter(root);
    while (!links_.empty()) enter(links_.extract(links_.begin()).value());
  }

  void leave_out(const Path& file) {
    ++left_out_[file.has_extension() ? extension_of(file) + " file" : "extensionless file"];
  }

  std::string left_out() const {
    std::vector<std::string> parts;
    for (const auto& [what, count] : left_out_) parts.push_back(counted(count, what));
    return parts.empty() ? "" : "left out: " + join(parts, ", ");
  }

  std::vector<Path> files;

 private:
  void enter(const Path& folder) {
    if (!entered_.insert(real_path(folder)).second) {
      ++left_out_["repeated folder"];
      return;
    }
    std::error_code error;
    const std::vector<Path> entries = entries_of(folder, error);
    if (error) throw fs::filesystem_error("cannot list", folder, error);
    for (const Path& path : entries) {
      std::error_code ignored;
      const fs::file_status status = fs::status(path, ignored);
      if (path.filename().string().starts_with('.')) {
        ++left_out_["hidden file"];
      } else if (!fs::exists(status)) {
        bad_input("{} is a link that leads nowhere", path.string());
      } else if (!fs::is_directory(status)) {
        fs::is_regular_file(status) ? files.push_back(path) : leave_out(path);
      } else if (fs::is_symlink(path)) {
        links_.insert(path);  // entered last, so that a folder is listed under its real name if possible
      } else {
        enter(path);
      }
    }
  }

  std::set<Path> entered_;
  std::set<Path> links_;
  std::map<std::string, int64_t> left_out_;
};

// Pads each run of digits with zeros, so that comparing the texts compares the numbers.
std::string with_comparable_numbers(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr size_t kWidth = 32;
  std::string padded;
  while (!text.empty()) {
    const size_t digits = std::min(text.find_first_not_of(kDigits), text.size());
    if (digits > 0 && digits < kWidth) padded.append(kWidth - digits, '0');
    const size_t end = std::min(text.find_first_of(kDigits, digits), text.size());
    padded += text.substr(0, end);
    text.remove_prefix(end);
  }
  return padded;
}

void sort_by_number(std::vector<Path>& files) {
  std::vector<std::pair<std::string, Path>> keyed;
  for (Path& file : files) keyed.emplace_back((file.parent_path() / file.stem()).generic_string(), std::move(file));
  std::ranges::sort(keyed, [](const auto& a, const auto& b) {
    return a.first == b.first ? a.second < b.second : comes_before(a.first, b.first);
  });
  for (size_t i = 0; i < files.size(); ++i) files[i] = std::move(keyed[i].second);
}

}  // namespace

Content content_of(const Path& path) {
  if (has_extension(path, {".npy"})) return Content::npy;
  if (has_extension(path, {".npz"})) return Content::npz;
  if (has_extension(path, {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".tga",
                           ".ppm", ".pgm", ".pnm"})) {
    return Content::picture;
  }
  if (has_extension(path, {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff"})) return Content::sound;
  if (is_vendor_tensor(path)) return Content::vendor_tensor;
  return has_extension(path, {".txt", ".csv", ".tsv"}) ? Content::text : Content::other;
}

bool is_headerless(const Path& path) { return extension_of(path) == ".bin" && content_of(path) == Content::other; }

bool comes_before(const std::string& a, const std::string& b) {
  const auto order = with_comparable_numbers(a) <=> with_comparable_numbers(b);
  return order != 0 ? order < 0 : a < b;
}

DataFiles files_in(const Path& folder, bool of_points) {
  Listing listing(folder);
  std::vector<Path> data;
  std::vector<Path> texts;
  for (const Path& file : listing.files) {
    refuse_unreadable(file);
    const Content content = content_of(file);
    if (content == Content::other && !(of_points && is_headerless(file))) {
      listing.leave_out(file);
    } else {
      (content == Content::text ? texts : data).push_back(file);
    }
  }
  if (data.empty()) data.swap(texts);
  for (const Path& text : texts) listing.leave_out(text);
  if (data.empty()) bad_input("{} holds no .npy, .npz, .tensor, picture, sound or text files", folder.string());
  sort_by_number(data);
  return {std::move(data), listing.left_out()};
}

std::vector<Path> text_files_in(const Path& folder) {
  std::vector<Path> texts;
  for (const Path& file : Listing(folder).files) {
    const Content content = content_of(file);
    if (content != Content::text && content != Content::other) return {};
    if (content == Content::text || has_extension(file, {".md", ".rst", ".text"})) texts.push_back(file);
  }
  sort_by_number(texts);
  return texts;
}

}  // namespace opfit
