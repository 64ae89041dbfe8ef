#include "formats/formats.h"

#include <algorithm>

#include "formats/foreign.h"
#include "formats/keras/keras.h"
#include "formats/onnx/onnx.h"
#include "formats/openvino/openvino.h"
#include "formats/tensorflow/tensorflow.h"
#include "formats/tflite/tflite.h"
#include "formats/torch/torch.h"
#include "support/words.h"

namespace opfit {
namespace {

std::vector<const Format*>& registry() {
  static std::vector<const Format*> all{
      &onnx::kFormat,
      &tflite::kFormat,
      &openvino::kFormat,
      &torch::kFormat,
      &keras::kFormat,
      &tensorflow::kFormat,
      &tensorflow::kSavedModelFormat,
  };
  return all;
}

bool is_read(const Format& format) { return format.importer != nullptr; }
bool is_written(const Format& format) { return format.exporter != nullptr; }

template <class Predicate>
const Format* find_format(const Predicate& is_wanted) {
  const auto found = std::ranges::find_if(formats(), [&](const Format* format) { return is_wanted(*format); });
  return found == formats().end() ? nullptr : *found;
}

// What `word` gives for each wanted format, unless that is empty.
template <class Predicate>
Strings words_for(const Predicate& is_wanted, std::string_view (*word)(const Format&)) {
  Strings words;
  for (const Format* format : formats()) {
    if (is_wanted(*format) && !word(*format).empty()) words.emplace_back(word(*format));
  }
  return words;
}

std::string_view name_of(const Format& format) { return format.dialect.name; }
std::string_view extension_of_format(const Format& format) { return format.extension; }

const Importer& importer_for(const MappedFile& file) {
  const auto reads_files = [](const Format& format) { return is_read(format) && !format.is_folder(); };
  const auto first_with = [&](Match match) {
    return find_format(
        [&](const Format& each) { return reads_files(each) && each.importer->recognize(file) == match; });
  };
  if (const Format* format = first_with(Match::certain)) return *format->importer;
  reject_foreign_file(file);
  if (const Format* format = first_with(Match::plausible)) return *format->importer;

  // The reader of the format that the name suggests says best what is wrong.
  const std::string extension = extension_of(file.path());
  const Format* named =
      find_format([&](const Format& each) { return reads_files(each) && each.extension == extension; });
  if (named == nullptr) bad_input("{} is not an {} model", file.path().string(), read_format_names("or"));
  return *named->importer;
}

// A folder's main file may also be in text form, with "txt" added to its name.
bool is_main_file(const Format& format, const Path& path) {
  const std::string name(format.main_file);
  return is_read(format) && format.is_folder() && (path.filename() == name || path.filename() == name + "txt");
}

Path main_file_in(const Path& folder, const Format& format) {
  const Path binary = folder / format.main_file;
  std::error_code absent;
  return std::filesystem::exists(binary, absent) ? binary : Path(binary.string() + "txt");
}

const Format* format_of_folder(const Path& folder) {
  return find_format([&](const Format& format) {
    std::error_code absent;
    return is_read(format) && format.is_folder() && std::filesystem::exists(main_file_in(folder, format), absent) &&
           format.importer->recognize(MappedFile(main_file_in(folder, format))) != Match::none;
  });
}

}  // namespace

const std::vector<const Format*>& formats() { return registry(); }

void register_format(const Format& format) {
  const Format* known = format_with_id(format.dialect.id);
  if (known == &format) return;
  if (known != nullptr) bad_input("there is already a format called \"{}\"", format.dialect.id);
  registry().push_back(&format);
}

const Format& format_of(Dialect dialect) {
  const Format* format = format_with_id(dialect.id);
  if (format == nullptr) decline("{} graphs have no file format", dialect);
  return *format;
}

const Importer& importer_of(Dialect dialect) {
  const Format& format = format_of(dialect);
  require(is_read(format), "opfit does not read {} files", dialect);
  return *format.importer;
}

const Exporter& exporter_of(Dialect dialect) {
  const Format& format = format_of(dialect);
  require(is_written(format), "opfit does not write {} files", dialect);
  return *format.exporter;
}

const Format* format_with_id(std::string_view id) {
  return find_format([&](const Format& format) { return format.dialect.id == id; });
}

const Format* format_for_extension(const Path& path) {
  const std::string extension = extension_of(path);
  return find_format([&](const Format& format) { return is_written(format) && format.extension == extension; });
}

Strings written_format_ids() {
  return words_for(is_written, [](const Format& format) { return format.dialect.id; });
}

std::string written_extensions() { return join_with(words_for(is_written, extension_of_format), "or"); }

std::string read_extensions() { return join_with(words_for(is_read, extension_of_format), "or"); }

std::string read_format_names(std::string_view conjunction) {
  return join_with(words_for(is_read, name_of), conjunction);
}

void check_opset_applies(const Format& format, int opset) {
  if (opset == 0 || format.has_opsets()) return;
  bad_input("--opset applies only to {} files", join_with(words_for(std::mem_fn(&Format::has_opsets), name_of), "and"));
}

int opset_to_lower_for(const Format& format, const Model& model, int asked) {
  return format.has_opsets() ? format.exporter->opsets->choose(model, asked) : asked;
}

Model read_model(const Path& path) {
  if (const Format* format = format_of_folder(path))
    return format->importer->read(MappedFile(main_file_in(path, *format)));
  reject_foreign_path(path);
  const MappedFile file(path);
  const auto is_its_main_file = [&](const Format& format) { return is_main_file(format, path); };
  if (const Format* format = find_format(is_its_main_file)) return format->importer->read(file);
  return importer_for(file).read(file);
}

void complete_interface(Model& model) { importer_of(model.origin).complete_interface(model); }

}  // namespace opfit
