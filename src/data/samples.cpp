#include "data/samples.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "data/npy.h"
#include "data/numbers.h"
#include "data/sound.h"
#include "data/vendor_tensor.h"
#include "support/error.h"
#include "support/words.h"

namespace opfit {
namespace {

namespace fs = std::filesystem;

const Tensor* find(const NamedTensors& arrays, const std::string& name) {
  const auto found = std::find_if(arrays.begin(), arrays.end(), [&](const auto& entry) { return entry.name == name; });
  return found == arrays.end() ? nullptr : &found->tensor;
}

[[noreturn]] void lacks_key(const std::string& origin, const NamedTensors& arrays, const std::string& wanted) {
  std::vector<std::string> keys;
  for (const NamedTensor& entry : arrays) keys.push_back(fmt::format("\"{}\"", entry.name));
  bad_input("{} has no array named {}; it has {}", origin, wanted, keys.empty() ? "none" : join(keys, ", "));
}

Tensor array_for(const InputSpec& input, const NamedTensors& arrays, const std::string& origin) {
  if (const Tensor* named = find(arrays, input.name)) return *named;
  if (arrays.size() != 1) lacks_key(origin, arrays, fmt::format("\"{}\"", input.name));
  return arrays[0].tensor;
}

std::string sample_name(size_t index, const std::string& origin) {
  return fmt::format("sample {} of {}", index, origin);
}

Tensor read_array(const Path& path, const InputSpec& input) {
  if (content_of(path) == Content::npy) return read_npy(path);
  if (content_of(path) == Content::vendor_tensor) return read_vendor_tensor(path);
  if (content_of(path) == Content::npz) return array_for(input, read_npz(path), path.string());
  // Lines may break anywhere in the text of one sample, but a table that is the input's transpose is a mistake.
  Tensor numbers = read_numbers(path);
  const Ints sizes = without_ones(smallest_shape(input.type));
  const bool is_transposed = Ints(sizes.rbegin(), sizes.rend()) == numbers.shape();
  if (numbers.count() == element_count(sizes) && !is_transposed) numbers = numbers.reshaped({numbers.count()});
  // Text does not say its type: whole numbers that a quantized input can store are stored values.
  if (!input.type.is_quantized()) return numbers;
  const Tensor stored = numbers.cast(input.type.dtype);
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
  return Tensor::copy_of(stack.dtype(), Ints(stack.shape().begin() + 1, stack.shape().end()),
                         stack.bytes().subspan(index * size, size));
}

}  // namespace

// The data of one input: files, an array that is already read, or a list of samples in memory.
struct Samples::Feed {
  InputSpec input;
  Preparation preparation;
  std::string origin;  // empty until it has data
  bool is_folder = false;
  std::vector<Path> files;
  std::string left_out;  // of the folder
  int bits = 0;          // of the first picture, which the others must match
  Tensor array;
  bool stacked = false;
  const std::vector<NamedTensors>* list = nullptr;
  int64_t point_channels = 0;  // above 0 where the data are point clouds

  size_t size() const {
    if (list) return list->size();
    return stacked ? array.shape()[0] : std::max<size_t>(files.size(), 1);
  }

  void claim(const std::string& source) {
    if (!origin.empty()) bad_input("the input \"{}\" is given data twice: {} and {}", input.name, origin, source);
    origin = source;
  }

  void take(const Tensor& tensor, const std::string& source) {
    claim(source);
    array = tensor;
    stacked = point_channels == 0 && is_stack(tensor.shape(), input.type);
  }

  void take_from_memory(const MemorySource& arrays, const std::string& source) {
    if (const auto* tensor = std::get_if<Tensor>(&arrays)) return take(*tensor, source);
    claim(source);
    list = &std::get<std::vector<NamedTensors>>(arrays);
  }

  void take(const Path& path) {
    if (point_channels > 0) return take_files(path);
    is_folder = fs::is_directory(path);
    if (!is_folder && content_of(path) != Content::picture && content_of(path) != Content::sound) {
      return take(read_array(path, input), path.string());
    }
    take_files(path);
  }

  void take_files(const Path& path) {
    claim(path.string());
    is_folder = fs::is_directory(path);
    DataFiles found = is_folder ? files_in(path, point_channels > 0) : DataFiles{{path}};
    files = std::move(found.files);
    left_out = std::move(found.left_out);
  }

  // If no sample rate is given, takes the one that most of the sounds have, or the lowest in a tie. Returns a note on
  // how many must be resampled.
  std::string settle_rate() {
    std::map<int, int64_t> counts;
    for (const Path& file : files) {
      if (content_of(file) == Content::sound) ++counts[sound_rate(file)];
    }
    if (counts.empty()) return "";
    if (preparation.rate == 0) {
      preparation.rate = std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first;
    }
    counts.erase(preparation.rate);
    std::vector<std::string> parts;
    for (const auto& [rate, count] : counts) parts.push_back(fmt::format("{} from {} Hz", count, rate));
    return parts.empty() ? "" : "resampled: " + join(parts, ", ");
  }

  Prepared picture(const Path& path) const {
    Prepared prepared = prepare_picture(path, input, preparation);
    if (bits != 0 && prepared.bits != bits && preparation.bits == 0) {
      bad_input(
          "{} has {} bits, but {} has {}; --prepare bits=8 brings all to 0 to 255, and bits=16 keeps their values",
          path.string(), prepared.bits, files[0].string(), bits);
    }
    return prepared;
  }

  void fill(double number, const std::string& source) {
    const bool is_stored = input.type.is_quantized() && number != 0 && number == std::trunc(number);
    take(Tensor::full(is_stored ? DType::int64 : DType::float64, smallest_shape(input.type), number), source);
  }

  std::string key(size_t index) const {
    return files[index].lexically_relative(origin).replace_extension().generic_string();
  }

  Prepared from_voxels(const Voxels& voxels, const std::string& name) const {
    if (is_float(input.type.dtype)) return {as_input(voxels.features, input, name), voxels.description};
    return {as_input(voxels.sites, input, name), preparation.voxels.is_zyx ? "as frame, z, y, x" : "as frame, x, y, z"};
  }

  Prepared from_array(const Tensor& tensor, const std::string& name) const {
    if (point_channels == 0) return {as_input(tensor, input, name)};
    return from_voxels(voxelize(tensor, name, point_channels, preparation.voxels), name);
  }

  Prepared at(size_t index) const {
    if (size() == 1) index = 0;
    if (array) return from_array(stacked ? item_of(array, index) : array, origin);
    if (list) {
      const std::string name = sample_name(index, origin);
      return from_array(array_for(input, list->at(index), name), name);
    }
    const Path& path = files.at(index);
    if (point_channels > 0) return from_voxels(voxelize(path, point_channels, preparation.voxels), path.string());
    if (content_of(path) == Content::picture) return picture(path);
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

std::string steps_for(size_t input, const InputSpecs& inputs, const std::vector<std::string>& preparations) {
  std::vector<std::string> steps;
  for (const std::string& preparation : preparations) {
    const auto named = split_at_name(preparation, inputs);
    if (!named || named->first == input) steps.push_back(named ? named->second : preparation);
  }
  return join(steps, ",");
}

Samples::Samples(MemorySources in_memory) : in_memory_(std::move(in_memory)) {}

void Samples::assign(InputSpecs inputs, const std::vector<std::string>& sources,
                     const std::vector<std::string>& preparations) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    feeds_.push_back({inputs[i], Preparation::parse(steps_for(i, inputs, preparations))});
  }
  for (const std::string& source : sources) add_source(source);
}

std::vector<Content> Samples::contents(InputSpecs inputs, const std::vector<std::string>& sources,
                                       const std::vector<std::string>& preparations, MemorySources in_memory) {
  Samples samples(std::move(in_memory));
  samples.assign(std::move(inputs), sources, preparations);
  std::vector<Content> contents;
  for (size_t i = 0; i < samples.feeds_.size(); ++i) contents.push_back(samples.content(i));
  return contents;
}

Samples::Samples(InputSpecs inputs, const std::vector<std::string>& sources,
                 const std::vector<std::string>& preparations, MemorySources in_memory)
    : Samples(std::move(in_memory)) {
  assign(std::move(inputs), sources, preparations);
  InputSpecs missing;
  for (Feed& feed : feeds_) {
    if (feed.origin.empty() && feed.input.is_state) feed.fill(0, "zeros");
    if (feed.origin.empty()) missing.push_back(feed.input);
  }
  if (!missing.empty()) {
    bad_input("there is no data for {}; give each input its own, as NAME=PATH or NAME=NUMBER", names_text(missing));
  }
  count_samples();
  for (Feed& feed : feeds_) {
    const std::string resampled = feed.settle_rate();
    const Prepared first = feed.at(0);
    feed.bits = first.bits;
    std::string note = fmt::format("{}: {}", feed.input.name, feed.origin);
    if (feed.size() > 1) note += fmt::format(" ({} samples)", feed.size());
    if (!first.description.empty()) note += ", " + first.description;
    for (const std::string& remark : {resampled, feed.left_out}) note += remark.empty() ? "" : "; " + remark;
    notes_.push_back(note);
  }
}

Samples::~Samples() = default;

bool Samples::exists(const std::string& source) const {
  std::error_code ignored;
  return in_memory_.contains(source) || fs::exists(source, ignored);
}

void Samples::take(Feed& feed, const std::string& source) const {
  const auto held = in_memory_.find(source);
  held == in_memory_.end() ? feed.take(source) : feed.take_from_memory(held->second, source);
}

bool Samples::add_point_clouds(const std::string& source) {
  const auto table_of = [&](bool (*has_dtype)(DType)) {
    return std::find_if(feeds_.begin(), feeds_.end(), [&](const Feed& feed) {
      return has_dtype(feed.input.type.dtype) && feed.input.type.rank() == 2 && feed.input.type.dim(1).low() > 0;
    });
  };
  const auto features = table_of(is_float);
  const auto sites = table_of(is_integer);
  if (features == feeds_.end() || sites == feeds_.end() || sites->input.type.dim(1) != 4) return false;
  const auto named = split_at_name(source, {features->input});
  const std::string path = named ? named->second : source;
  const Voxelizing how = features->preparation.voxels;
  if (!exists(path) || (how.size.empty() && how.range.empty() && !is_headerless(path))) return false;
  for (const auto feed : {features, sites}) {
    feed->preparation.voxels = how;
    feed->point_channels = features->input.type.dim(1).low();
    take(*feed, path);
  }
  return true;
}

void Samples::add_source(const std::string& source) {
  if (add_point_clouds(source)) return;
  const InputSpecs inputs = input_specs();
  if (const auto named = split_at_name(source, inputs)) {
    Feed& feed = feeds_[named->first];
    const std::optional<double> number = named->second == "zeros" ? 0 : parse_number(named->second);
    return number && !exists(named->second) ? feed.fill(*number, named->second) : take(feed, named->second);
  }
  if (!exists(source)) {
    if (source.find('=') == std::string::npos) bad_input("{} does not exist", source);
    bad_input("{} is neither a file nor NAME=PATH for an input; the inputs are {}", source, names_text(inputs));
  }

  const auto held = in_memory_.find(source);
  if (held == in_memory_.end() ? add_named_files(source) : add_named_samples(source, held->second)) return;
  if (std::ranges::count(inputs, false, &InputSpec::is_state) != 1) {
    bad_input("say which input {} is for, as NAME=PATH; the inputs are {}", source, names_text(inputs));
  }
  take(*std::ranges::find_if(feeds_, [](const Feed& feed) { return !feed.input.is_state; }), source);
}

// Feeds each input that has an array of its name in `first`, which is the source's first sample.
bool Samples::add_named_arrays(const std::string& source, const NamedTensors& first, const std::string& first_name,
                               bool has_many) {
  bool is_used = false;
  for (Feed& feed : feeds_) {
    const Tensor* array = find(first, feed.input.name);
    if (array) has_many ? take(feed, source) : feed.take(*array, source);
    is_used = is_used || array;
  }
  const InputSpecs inputs = input_specs();
  if (!is_used && (std::ranges::count(inputs, false, &InputSpec::is_state) != 1 || first.size() != 1)) {
    lacks_key(first_name, first, names_text(inputs));
  }
  return is_used;
}

bool Samples::add_named_samples(const std::string& source, const MemorySource& arrays) {
  const auto* list = std::get_if<std::vector<NamedTensors>>(&arrays);
  if (!list) return false;
  const NamedTensors& first = list->at(0);
  const bool is_unnamed = first.size() == 1 && first[0].name.empty();
  return !is_unnamed && add_named_arrays(source, first, sample_name(0, source), true);
}

// The arrays of .npz files, or else files and subfolders, that are named after the inputs.
bool Samples::add_named_files(const std::string& source) {
  const bool is_folder = fs::is_directory(source);
  const std::vector<Path> files = is_folder ? files_in(source).files : std::vector<Path>{source};
  if (content_of(files[0]) == Content::npz)
    return add_named_arrays(source, read_npz(files[0]), files[0].string(), is_folder);
  if (feeds_.size() < 2) return false;
  bool is_used = false;
  for (Feed& feed : feeds_) {
    const auto named = std::ranges::find_if(files, [&](const Path& file) { return file.stem() == feed.input.name; });
    const Path subfolder = Path(source) / Path(feed.input.name).filename();
    std::error_code ignored;
    const bool has_subfolder = is_folder && subfolder.has_stem() && fs::is_directory(subfolder, ignored);
    if (has_subfolder || named != files.end()) feed.take(has_subfolder ? subfolder : *named);
    is_used = is_used || has_subfolder || named != files.end();
  }
  return is_used;
}

InputSpecs Samples::input_specs() const {
  InputSpecs inputs;
  for (const Feed& feed : feeds_) inputs.push_back(feed.input);
  return inputs;
}

void Samples::count_samples() {
  const Feed* longest = nullptr;
  const Feed* first_folder = nullptr;
  for (const Feed& feed : feeds_) {
    if (feed.is_folder && first_folder) {
      for (size_t i = 0; i < std::max(feed.size(), first_folder->size()); ++i) {
        const bool in_both = i < feed.size() && i < first_folder->size();
        if (in_both && feed.key(i) == first_folder->key(i)) continue;
        const bool is_own = in_both ? comes_before(feed.key(i), first_folder->key(i)) : i < feed.size();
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

bool Samples::is_constant(size_t input) const {
  const Feed& feed = feeds_.at(input);
  const Prepared first = feed.at(0);
  if (!first.is_one_colour && !first.tensor.uniform()) return false;
  for (size_t index = 1; index < feed.size(); ++index) {
    const Tensor other = feed.at(index).tensor;
    if (first.tensor.uniform() ? other.uniform() != first.tensor.uniform() : other != first.tensor) return false;
  }
  return true;
}

bool Samples::is_cut(size_t index) const {
  return std::ranges::any_of(feeds_, [&](const Feed& feed) { return feed.at(index).is_cut; });
}

Content Samples::content(size_t input) const {
  for (const Path& file : feeds_.at(input).files) {
    const Content found = content_of(file);
    if (found == Content::picture || found == Content::sound) return found;
  }
  return Content::other;
}

bool Samples::come_from(const Path& file) const {
  const auto holds_it = [&](const Path& source) { return lies_within(file, source); };
  return std::ranges::any_of(
      feeds_, [&](const Feed& feed) { return holds_it(feed.origin) || std::ranges::any_of(feed.files, holds_it); });
}

std::string Samples::name(size_t index) const {
  for (const Feed& feed : feeds_) {
    if (feed.size() != size_) continue;
    if (feed.stacked || feed.list) return sample_name(index, feed.origin);
    return feed.files.empty() ? feed.origin : feed.files.at(index).string();
  }
  return "the sample";
}

}  // namespace opfit
