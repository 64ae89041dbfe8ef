#include "formats/foreign.h"

#include <algorithm>

#include "formats/common/foreign_model.h"
#include "formats/formats.h"
#include "support/error.h"
#include "support/platform/paths.h"
#include "support/words.h"

namespace opfit {
namespace {

using namespace std::string_view_literals;
using Kind = ForeignModel::Kind;

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool is_present(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

// The format that users are told to export to: the first whose importer has advice on that.
const Format& advised_format() {
  const auto has_advice = [](const Format* format) {
    return format->importer != nullptr && format->importer->export_advice != nullptr;
  };
  const auto found = std::ranges::find_if(formats(), has_advice);
  if (found == formats().end()) throw std::logic_error("no importer has advice on exporting");
  return **found;
}

[[noreturn]] void needs_export(const Path& path, std::string_view what, const ForeignModel& model) {
  bad_input("{} is {}; opfit reads {}\n\n  Export it first:\n    {}", path.string(), what, read_format_names("and"),
            advised_format().importer->export_advice(model));
}

[[noreturn]] void pickled_checkpoint(const Path& path) {
  bad_input(
      "{} is a PyTorch checkpoint or a TorchScript file. It holds a pickle, which can run code, so opfit does not load "
      "it\n\n  Export the model, in Python and with it loaded:\n"
      "    torch.export.save(torch.export.export(model.eval(), (example_input,)), \"model.pt2\")",
      path.string());
}

[[noreturn]] void checkpoint(const Path& path, const Path& graph_file) {
  needs_export(path, "a TensorFlow checkpoint", {Kind::checkpoint, graph_file});
}

bool has_model_extension(const Path& path) {
  const std::string extension = extension_of(path);
  return !extension.empty() && std::ranges::any_of(formats(), [&](const Format* format) {
    return format->importer != nullptr && format->extension == extension;
  });
}

[[noreturn]] void reject_folder(const Path& path) {
  if (is_present(path / "saved_model.pb"))
    bad_input("{} is not a SavedModel: its saved_model.pb is empty or damaged", path.string());
  std::vector<std::string> models;
  std::error_code ignored;
  for (const Path& entry : entries_of(path, ignored)) {
    if (has_model_extension(entry) || is_present(entry / "saved_model.pb")) models.push_back(entry.string());
  }
  if (!models.empty()) {
    bad_input("{} is a folder; name a model in it, such as {}", path.string(),
              *std::min_element(models.begin(), models.end()));
  }
  if (is_present(path / "config.json")) needs_export(path, "a Hugging Face model folder", {Kind::hugging_face, path});
  if (is_present(path / "checkpoint")) checkpoint(path, path / "NAME.meta");
  bad_input("{} is a folder, not a model file", path.string());
}

void reject_zip(const MappedFile& file) {
  // The names of an archive's members are at its end.
  const std::string_view text = file.text();
  const std::string_view names = text.substr(text.size() - std::min<size_t>(text.size(), 1 << 20));
  if (contains(names, "data.pkl")) pickled_checkpoint(file.path());
  if (contains(names, ".npy")) bad_input("{} holds NumPy arrays, not a model; --data takes it", file.path().string());
  bad_input("{} is a zip archive; unpack it and name the model inside", file.path().string());
}

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr Signature kSignatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer, not the model itself; fetch that with `git lfs pull`"},
    {0, "\x1F\x8B", "a gzip archive; unpack it and name the model inside"},
    {0, "BZh", "a bzip2 archive; unpack it and name the model inside"},
    {0, "\xFD\x37zXZ", "an xz archive; unpack it and name the model inside"},
    {0, "7z\xBC\xAF", "a 7-Zip archive; unpack it and name the model inside"},
    {0, "Rar!", "a RAR archive; unpack it and name the model inside"},
    {0, "\x28\xB5\x2F\xFD", "a Zstandard archive; unpack it and name the model inside"},
    {257, "ustar", "a tar archive; unpack it and name the model inside"},
    {0, "\x93NUMPY", "a NumPy array, not a model; --data takes it"},
    {0, "\x89PNG", "a picture, not a model; --data takes it"},
    {0, "\xFF\xD8\xFF", "a picture, not a model; --data takes it"},
};

}  // namespace

void reject_foreign_path(const Path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) reject_folder(path);

  const std::string extension = extension_of(path);
  const bool is_part = extension == ".meta" || extension == ".index" || extension.starts_with(".data-0");
  if (is_present(path) ? is_part : is_present(path.string() + ".index")) {
    const Path prefix = is_part ? Path(path).replace_extension() : path;
    checkpoint(path, prefix.string() + ".meta");
  }
}

void reject_foreign_file(const MappedFile& file) {
  const Path& path = file.path();
  const std::string_view text = file.text();
  if (text.empty()) bad_input("{} is empty; download or export it again", path.string());

  for (const Signature& signature : kSignatures) {
    if (text.size() > signature.offset && text.substr(signature.offset).starts_with(signature.bytes)) {
      bad_input("{} is {}", path.string(), signature.description);
    }
  }
  if (text.starts_with("GGUF")) {
    bad_input("{} is a GGUF model; export the model that it was made from to {}", path.string(),
              advised_format().dialect);
  }
  if (text.starts_with("PK\x03\x04")) reject_zip(file);
  if (text.size() > 2 && text[0] == '\x80' && text[1] >= 2 && text[1] <= 5) pickled_checkpoint(path);
  if (text.size() > 10 && text.substr(4, 6) == "\0\0\0\0{\""sv) {
    needs_export(path, "a safetensors file, which holds weights but no graph",
                 {Kind::hugging_face, path.parent_path()});
  }

  const std::string start = lowercase(trimmed(without_bom(text.substr(0, 1024))));
  if (start.starts_with('<') && (contains(start, "<!doctype html") || contains(start, "<html"))) {
    bad_input("{} is an HTML page, not a model; download the file itself (the \"raw\" or \"download\" link)",
              path.string());
  }
  if (start.starts_with("{\"") || start.starts_with("{\n") || start.starts_with("{\r")) {
    bad_input("{} is a JSON file, not an {} model", path.string(), read_format_names("or"));
  }
}

}  // namespace opfit
