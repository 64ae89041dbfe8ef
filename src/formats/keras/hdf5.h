#pragma once

#include <map>

#include "graph/attributes.h"

namespace opfit::keras {

// The groups, text attributes and numeric datasets of an HDF5 file. Paths have no leading slash, and the root's is
// empty. A backslash in a name counts as a slash. Links to other files or objects are not followed.
class Hdf5File {
 public:
  // `owner` keeps `bytes` alive, for datasets that are views. Throws a Refusal for a damaged file.
  Hdf5File(Bytes bytes, const std::shared_ptr<const void>& owner);

  bool has_group(const std::string& path) const { return groups_.contains(path); }
  bool has_dataset(const std::string& path) const { return datasets_.contains(path); }
  Strings texts(const std::string& group, const std::string& attribute) const;  // empty if missing
  Tensor dataset(const std::string& path) const;                                // refuses one that cannot be read

 private:
  struct Dataset {
    Tensor tensor;
    std::string fault;  // why there is no tensor
  };

  std::map<std::string, std::map<std::string, Strings>> groups_;
  std::map<std::string, Dataset> datasets_;
};

}  // namespace opfit::keras
