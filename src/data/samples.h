#pragma once

#include "data/folder.h"
#include "data/input.h"
#include "data/prepare.h"

namespace opfit {

// What --data or --calibrate names, as a sequence of samples. Files are read when their sample is asked for, and
// at() may be called from several threads at once.
class Samples {
 public:
  // A source is PATH or NAME=PATH, where PATH is a file or a folder; or NAME=NUMBER, which fills that input. Folders
  // for several inputs are paired by file name, and a single file goes with every sample. An array with one more
  // axis than its input, or a longer first one, is a stack of samples. `preparations` are STEPS or NAME=STEPS.
  // A point cloud feeds two inputs, a sparse tensor's features and sites.
  // Reads the first sample, so that a BadInput comes early.
  Samples(InputSpecs inputs, const std::vector<std::string>& sources, const std::vector<std::string>& preparations);
  Samples(const Samples&) = delete;
  Samples& operator=(const Samples&) = delete;
  ~Samples();

  // For each input, whether it would be fed pictures, sounds or something else. Decodes nothing.
  static std::vector<Content> contents(InputSpecs inputs, const std::vector<std::string>& sources,
                                       const std::vector<std::string>& preparations);

  size_t size() const { return size_; }
  Tensors at(size_t index) const;  // one for each input, with its element type and quantization
  std::string name(size_t index) const;
  bool is_constant(size_t input) const;    // all its samples are one and the same number, or colour
  Content content(size_t input) const;     // picture or sound if any of its files is one, else other
  bool come_from(const Path& file) const;  // with links followed
  const std::vector<std::string>& notes() const { return notes_; }  // for each input, what it is fed and how

 private:
  struct Feed;
  Samples();
  void assign(InputSpecs inputs, const std::vector<std::string>& sources, const std::vector<std::string>& preparations);
  void add_source(const std::string& source);
  bool add_point_clouds(const std::string& source);
  void count_samples();

  std::vector<Feed> feeds_;
  size_t size_ = 1;
  std::vector<std::string> notes_;
};

// Splits "NAME=REST" at the "=" after one of the names, which may hold one themselves.
std::optional<std::pair<size_t, std::string>> split_at_name(std::string_view text, const InputSpecs& inputs);
// Those of `preparations`, each STEPS or NAME=STEPS, that apply to one input, as one list of steps.
std::string steps_for(size_t input, const InputSpecs& inputs, const std::vector<std::string>& preparations);
std::string names_text(const InputSpecs& inputs);  // "a", "b"

}  // namespace opfit
