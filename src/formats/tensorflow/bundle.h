#pragma once

#include <map>

#include "graph/tensor.h"
#include "support/platform/file.h"

namespace opfit::tensorflow {

// The values of a SavedModel's variables: an index, and one or more shards of raw data.
class Bundle {
 public:
  explicit Bundle(Path model);  // the path of saved_model.pb. BadInput if the index is missing or damaged

  // Refuses a tensor that is absent or unsupported. BadInput if its shard is missing or damaged.
  Tensor at(const std::string& key);
  const std::vector<std::string>& files() const { return files_; }  // those read, relative to the model's folder

 private:
  MappedFile open(const std::string& name);

  Path model_;
  std::vector<std::string> files_;
  std::map<std::string, std::string> entries_;
  int64_t shard_count_ = 0;
  std::map<int64_t, MappedFile> shards_;
};

}  // namespace opfit::tensorflow
