#include "data/samples.h"

#include <algorithm>

#include "data/npy.h"
#include "data/numbers.h"
#include "data/prepare.h"
#include "data/vendor_tensor.h"
#include "graph/error.h"
#include "graph/words.h"

namespace opfit {
namespace {

namespace fs = std::filesystem;

enum class Content : uint8_t { npy, npz, vendor_tensor, picture, sound, text, other };

Content content_of(const Path& path) {
  const std::string extension = extension_of(path);
  const auto among = [&](std::initializer_list<std::string_view> extensions) {
    return std::find(extensions.begin(), extensions.end(), extension) != extensions.end();
  };
  if (extension == ".npy") return Content::npy;
  if (extension == ".npz") return Content::npz;
  if (among({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tga", ".ppm", ".pgm"})) return Content::picture;
  if (among({".wav", ".flac"})) return Content::sound;
  if (is_vendor_tensor(path)) return Content::vendor_tensor;
  return among({".txt", ".csv", ".tsv"}) ? Content::text : Content::other;
}

bool is_headerless(const Path& path) { return extension_of(path) == ".bin" && content_of(path) == Content::other; }

// In subfolders too. Beside other data, text files are taken to be labels or notes.
std::vector<Path> files_in(const Path& folder, bool of_points = false) {
  std::vector<Path> data;
  std::vector<Path> texts;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::recursive_directory_iterator(); ++entry) {
    const Content content = content_of(entry->path());
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if ((content != Content::other || (of_points && is_headerless(entry->path()))) && entry->is_regular_file()) {
      (content == Content::text ? texts : data).push_back(entry->path());
    }
  }
  if (data.empty()) data = std::move(texts);
  if (data.empty()) bad_input("{} holds no .npy, .npz, .tensor, picture, sound or text files", folder.string());
  std::sort(data.begin(), data.end(), [](const Path& a, const Path& b) {
    return std::pair(a.parent_path() / a.stem(), a) < std::pair(b.parent_path() / b.stem(), b);
  });
  return data;
}

const Tensor* find(const NamedTensors& arrays, const std::string& name) {
  const auto found = std::find_if(arrays.begin(), arrays.end(), [&](const auto& entry) { return entry.name == name; });
  return found == arrays.end() ? nullptr : &found->tensor;
}

[[noreturn]] void lacks_key(const Path& path, const NamedTensors& arrays, const std::string& wanted) {
  std::vector<std::string> keys;
  for (const NamedTensor& entry : arrays) keys.push_back(fmt::format("\"{}\"", entry.name));
  bad_input("{} has no array named {}; it has {}", path.string(), wanted, keys.empty() ? "none" : join(keys, ", "));
}

Tensor read_array(const Path& path, const InputSpec& input) {
  if (content_of(path) == Content::npy) return read_npy(path);
  if (content_of(path) == Content::vendor_tensor) return read_vendor_tensor(path);
  if (content_of(path) == Content::npz) {
    const NamedTensors arrays = read_npz(path);
    if (const Tensor* named = find(arrays, input.name)) return *named;
    if (arrays.size() != 1) lacks_key(path, arrays, fmt::format("\"{}\"", input.name));
    return arrays[0].tensor;
  }
  // Lines may break anywhere in the text of one sample, but a table that is the input's transpose is a mistake.
  Tensor numbers = read_numbers(path);
  const Ints sizes = without_ones(smallest_shape(input.type));
  const bool is_transposed = Ints(sizes.rbegin(), sizes.rend()) == numbers.shape();
  if (numbers.count() == element_count(sizes) && !is_transposed) numbers = numbers.reshaped({numbers.count()});
  // Text does not say its type: whole numbers that a quantized input can store are stored values.
  if (!input.type.is_quantized()) return numbers;
  const Tensor stored = numbers.cast(input.type.kind);
  return stored.floats() == numbers.floats() ? stored : numbers;
}

bool is_stack(const Ints& shape, const Type& type) {
  if (shape.empty() || shape[0] == 0 || shape_as_input(shape, type)) return false;
  if (shape.size() == 1) return type.rank() == 0;
  const Ints item(shape.begin() + 1, shape.end());
  const bool is_narrow_table = item.size() == 1 && type.rank() > 1 && element_count(smallest_shape(type)) != item[0];
  return !is_narrow_table && shape_as_input(item, type);
}

Tensor item_of(const Tensor& stack, size_t index) {
  const size_t size = stack.byte_count() / stack.shape()[0];
  return Tensor::copy_of(stack.kind(), Ints(stack.shape().begin() + 1, stack.shape().end()),
                         stack.bytes().subspan(index * size, size));
}

}  // namespace

// The data of one input: files, or an array that is already read.
struct Samples::Feed {
  InputSpec input;
  Preparation preparation;
  std::string origin;  // empty until it has data
  bool is_folder = false;
  std::vector<Path> files;
  Tensor array;
  bool stacked = false;
  int64_t point_channels = 0;  // above 0 where the files are point clouds

  size_t size() const { return stacked ? array.shape()[0] : std::max<size_t>(files.size(), 1); }

  void claim(const std::string& source) {
    if (!origin.empty()) bad_input("the input \"{}\" is given data twice: {} and {}", input.name, origin, source);
    origin = source;
  }

  void take(const Tensor& tensor, const std::string& source) {
    claim(source);
    array = tensor;
    stacked = is_stack(tensor.shape(), input.type);
  }

  void take(const Path& path) {
    is_folder = fs::is_directory(path);
    if (!is_folder && content_of(path) != Content::picture && content_of(path) != Content::sound) {
      return take(read_array(path, input), path.string());
    }
    claim(path.string());
    files = is_folder ? files_in(path) : std::vector{path};
  }

  void fill(double number, const std::string& source) {
    const bool is_stored = input.type.is_quantized() && number != 0 && number == static_cast<int32_t>(number);
    take(Tensor::full(is_stored ? Kind::int64 : Kind::float64, smallest_shape(input.type), number), source);
  }

  std::string key(size_t index) const { return files[index].lexically_relative(origin).replace_extension().string(); }

  Prepared at(size_t index) const {
    if (size() == 1) index = 0;
    if (array) return {as_input(stacked ? item_of(array, index) : array, input, origin)};
    const Path& path = files.at(index);
    if (point_channels > 0) {
      const Voxels voxels = voxelize(path, point_channels, preparation.voxels);
      const char* order = preparation.voxels.is_zyx ? "as frame, z, y, x" : "as frame, x, y, z";
      if (is_float(input.type.kind)) return {as_input(voxels.features, input, path.string()), voxels.description};
      return {as_input(voxels.sites, input, path.string()), order};
    }
    if (content_of(path) == Content::picture) return prepare_picture(path, input, preparation);
    if (content_of(path) == Content::sound) return prepare_sound(path, input, preparation);
    return {as_input(read_array(path, input), input, path.string())};
  }
};

std::optional<std::pair<size_t, std::string>> split_at_name(std::string_view text, const InputSpecs& inputs) {
  std::optional<std::pair<size_t, std::string>> found;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string prefix = inputs[i].name + "=";
    if (text.starts_with(prefix) && (!found || inputs[i].name.size() > inputs[found->first].name.size())) {
      found = {i, std::string(text.substr(prefix.size()))};
    }
  }
  return found;
}

std::string names_text(const InputSpecs& inputs) {
  std::vector<std::string> names;
  for (const InputSpec& input : inputs) names.push_back(fmt::format("\"{}\"", input.name));
  return join(names, ", ");
}

Samples::Samples(InputSpecs inputs, const std::vector<std::string>& sources,
                 const std::vector<std::string>& preparations) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::vector<std::string> steps;
    for (const std::string& preparation : preparations) {
      const auto named = split_at_name(preparation, inputs);
      if (!named || named->first == i) steps.push_back(named ? named->second : preparation);
    }
    feeds_.push_back({inputs[i], Preparation::parse(join(steps, ","))});
  }
  for (const std::string& source : sources) add_source(source);

  InputSpecs missing;
  for (Feed& feed : feeds_) {
    if (feed.origin.empty() && feed.input.is_state) feed.fill(0, "zeros");
    if (feed.origin.empty()) missing.push_back(feed.input);
  }
  if (!missing.empty()) {
    bad_input("there is no data for {}; give each input its own, as NAME=PATH or NAME=NUMBER", names_text(missing));
  }
  count_samples();
  for (const Feed& feed : feeds_) {
    const std::string description = feed.at(0).description;
    notes_.push_back(fmt::format("{}: {}{}{}{}", feed.input.name, feed.origin,
                                 feed.size() > 1 ? fmt::format(" ({} samples)", feed.size()) : "",
                                 description.empty() ? "" : ", ", description));
  }
}

Samples::~Samples() = default;

bool Samples::add_point_clouds(const std::string& source) {
  const auto table_of = [&](bool (*is_kind)(Kind)) {
    return std::find_if(feeds_.begin(), feeds_.end(), [&](const Feed& feed) {
      return is_kind(feed.input.type.kind) && feed.input.type.rank() == 2 && feed.input.type.dim(1).low() > 0;
    });
  };
  const auto features = table_of(is_float);
  const auto sites = table_of(is_integer);
  if (features == feeds_.end() || sites == feeds_.end() || sites->input.type.dim(1) != 4) return false;
  const auto named = split_at_name(source, {features->input});
  const Path path = named ? named->second : source;
  const Voxelizing how = features->preparation.voxels;
  std::error_code ignored;
  if (!fs::exists(path, ignored) || (how.size.empty() && how.range.empty() && !is_headerless(path))) return false;
  for (const auto feed : {features, sites}) {
    feed->claim(path.string());
    feed->is_folder = fs::is_directory(path);
    feed->files = feed->is_folder ? files_in(path, true) : std::vector{path};
    feed->preparation.voxels = how;
    feed->point_channels = features->input.type.dim(1).low();
  }
  return true;
}

void Samples::add_source(const std::string& source) {
  if (add_point_clouds(source)) return;
  InputSpecs inputs;
  for (const Feed& feed : feeds_) inputs.push_back(feed.input);
  std::error_code ignored;

  if (const auto named = split_at_name(source, inputs)) {
    Feed& feed = feeds_[named->first];
    const std::optional<double> number = named->second == "zeros" ? 0 : parse_number(named->second);
    return number && !fs::exists(named->second, ignored) ? feed.fill(*number, named->second) : feed.take(named->second);
  }
  if (!fs::exists(source, ignored)) {
    if (source.find('=') == std::string::npos) bad_input("{} does not exist", source);
    bad_input("{} is neither a file nor NAME=PATH for an input; the inputs are {}", source, names_text(inputs));
  }

  const auto required = std::count_if(inputs.begin(), inputs.end(), [](const auto& input) { return !input.is_state; });
  const bool is_folder = fs::is_directory(source);
  const std::vector<Path> files = is_folder ? files_in(source) : std::vector<Path>{source};
  bool is_used = false;
  if (content_of(files[0]) == Content::npz) {
    const NamedTensors arrays = read_npz(files[0]);
    for (Feed& feed : feeds_) {
      const Tensor* array = find(arrays, feed.input.name);
      if (array) is_folder ? feed.take(source) : feed.take(*array, source);
      is_used = is_used || array;
    }
    if (!is_used && (required != 1 || arrays.size() != 1)) lacks_key(files[0], arrays, names_text(inputs));
  } else if (inputs.size() > 1) {  // files and subfolders that are named after the inputs
    for (Feed& feed : feeds_) {
      const auto named =
          std::find_if(files.begin(), files.end(), [&](const Path& file) { return file.stem() == feed.input.name; });
      const Path subfolder = Path(source) / Path(feed.input.name).filename();
      const bool has_subfolder = is_folder && subfolder.has_stem() && fs::is_directory(subfolder, ignored);
      if (has_subfolder || named != files.end()) feed.take(has_subfolder ? subfolder : *named);
      is_used = is_used || has_subfolder || named != files.end();
    }
  }
  if (is_used) return;
  if (required != 1)
    bad_input("say which input {} is for, as NAME=PATH; the inputs are {}", source, names_text(inputs));
  std::find_if(feeds_.begin(), feeds_.end(), [](const Feed& feed) { return !feed.input.is_state; })->take(source);
}

void Samples::count_samples() {
  const Feed* longest = nullptr;
  const Feed* first_folder = nullptr;
  for (const Feed& feed : feeds_) {
    if (feed.is_folder && first_folder) {
      for (size_t i = 0; i < std::max(feed.size(), first_folder->size()); ++i) {
        const bool in_both = i < feed.size() && i < first_folder->size();
        if (in_both && feed.key(i) == first_folder->key(i)) continue;
        const bool is_own = in_both ? feed.key(i) < first_folder->key(i) : i < feed.size();
        bad_input("{} has no file of the same name in {}", (is_own ? feed : *first_folder).files[i].string(),
                  (is_own ? *first_folder : feed).origin);
      }
    }
    if (feed.is_folder && !first_folder) first_folder = &feed;
    if (feed.size() == 1) continue;
    if (longest && feed.size() != size_) {
      bad_input("\"{}\" has {} samples, but \"{}\" has {}", longest->input.name, size_, feed.input.name, feed.size());
    }
    longest = &feed;
    size_ = feed.size();
  }
}

Tensors Samples::at(size_t index) const {
  Tensors tensors;
  for (const Feed& feed : feeds_) tensors.push_back(feed.at(index).tensor);
  return tensors;
}

bool Samples::come_from(const Path& file) const {
  const auto holds_it = [&](const Path& source) { return lies_within(file, source); };
  return std::ranges::any_of(
      feeds_, [&](const Feed& feed) { return holds_it(feed.origin) || std::ranges::any_of(feed.files, holds_it); });
}

std::string Samples::name(size_t index) const {
  for (const Feed& feed : feeds_) {
    if (feed.size() != size_) continue;
    if (feed.stacked) return fmt::format("sample {} of {}", index, feed.origin);
    return feed.files.empty() ? feed.origin : feed.files.at(index).string();
  }
  return "the sample";
}

}  // namespace opfit
