#pragma once

#include <map>

#include "formats/common/json.h"
#include "formats/common/zip_archive.h"

namespace opfit::torch {

// The program and the weights in a .pt2 file. It never opens a pickle.
class Archive {
 public:
  // BadInput, with the way out, for PyTorch's other files: checkpoints, TorchScript, machine code and old exports.
  explicit Archive(const MappedFile& file);

  const Json& program() const { return program_; }
  Tensor weight(const std::string& name);                 // a parameter, buffer or constant, by its path in the module
  std::string storage_of(const std::string& name) const;  // the same for weights that share memory

 private:
  struct Stored {
    std::string folder;
    Json entry;
  };

  std::string find_program() const;
  Json json_member(const std::string& name);
  void list_weights(const std::string& folder, const std::string& config);
  const Stored& stored(const std::string& name) const;

  std::string path_;
  ZipArchive zip_;
  std::string top_;  // the one top folder, with its slash
  Json program_;
  std::map<std::string, Stored> weights_;
  std::map<std::string, ZipArchive::Member> storages_;
  std::map<std::string, Tensor> tensors_;  // by storage and layout, so that tied weights stay one tensor
};

}  // namespace opfit::torch
