#pragma once

#include <map>
#include <variant>

#include "data/folder.h"
#include "data/input.h"
#include "data/npy.h"
#include "data/prepare.h"

namespace opfit {

// Arrays that stand in for a .npy file or, as a list of samples, for a folder of .npy or .npz files.
using MemorySource = std::variant<Tensor, std::vector<NamedTensors>>;
using MemorySources = std::map<std::string, MemorySource>;  // by the PATH that they stand for

// What --data or --calibrate names, as a sequence of samples. Files are read when their sample is asked for, and
// at() may be called from several threads at once.
class Samples {
 public:
  // A source is PATH or NAME=PATH, where PATH is a file or a folder; or NAME=NUMBER, which fills that input. Folders
  // for several inputs are paired by file name, and a single file goes with every sample. An array with one more
  // axis than its input, or a longer first one, is a stack of samples. `preparations` are STEPS or NAME=STEPS.
  // A point cloud feeds two inputs, a sparse tensor's features and sites.
  // Reads the first sample, so that a BadInput comes early.
  Samples(InputSpecs inputs, const std::vector<std::string>& sources, const std::vector<std::string>& preparations,
          MemorySources in_memory = {});
  Samples(const Samples&) = delete;
  Samples& operator=(const Samples&) = delete;
  ~Samples();

  // For each input, whether it would be fed pictures, sounds or something else. Decodes nothing.
  static std::vector<Content> contents(InputSpecs inputs, const std::vector<std::string>& sources,
                                       const std::vector<std::string>& preparations, MemorySources in_memory = {});

  size_t size() const { return size_; }
  Tensors at(size_t index) const;  // one for each input, with its element type and quantization
  std::string name(size_t index) const;
  bool is_constant(size_t input) const;    // all its samples are the same single number or colour
  bool is_cut(size_t index) const;         // a sound of this sample is longer than its input
  Content content(size_t input) const;     // picture or sound if any of its files is one, else other
  bool come_from(const Path& file) const;  // whether the file is, or lies in, a source; follows links
  const std::vector<std::string>& notes() const { return notes_; }  // for each input, what it is fed and how

 private:
  struct Feed;
  explicit Samples(MemorySources in_memory);
  void assign(InputSpecs inputs, const std::vector<std::string>& sources, const std::vector<std::string>& preparations);
  void add_source(const std::string& source);
  // Each of these returns false, and does nothing, if the source is of another kind.
  bool add_point_clouds(const std::string& source);
  bool add_named_files(const std::string& source);
  bool add_named_samples(const std::string& source, const MemorySource& arrays);
  bool add_named_arrays(const std::string& source, const NamedTensors& first, const std::string& first_name,
                        bool has_many);
  InputSpecs input_specs() const;
  void take(Feed& feed, const std::string& source) const;
  bool exists(const std::string& source) const;
  void count_samples();

  MemorySources in_memory_;
  std::vector<Feed> feeds_;
  size_t size_ = 1;
  std::vector<std::string> notes_;
};

// Splits "NAME=REST" at the "=" after one of the names, which may themselves contain "=".
std::optional<std::pair<size_t, std::string>> split_at_name(std::string_view text, const InputSpecs& inputs);
// Those of `preparations`, each STEPS or NAME=STEPS, that apply to one input, as one list of steps.
std::string steps_for(size_t input, const InputSpecs& inputs, const std::vector<std::string>& preparations);
std::string names_text(const InputSpecs& inputs);  // "a", "b"

}  // namespace opfit
