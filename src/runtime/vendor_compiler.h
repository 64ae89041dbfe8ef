#pragma once

#include "opfit/compilation.h"
#include "passes/io_map.h"
#include "runtime/registry.h"

// A vendor's compiler is a runtime that places a model's layers on an NPU before it runs them, if it can run them at
// all. Its driver is the file of its name in python/opfit/compilers.
namespace opfit {

struct VendorCompiler {
  std::string title;
  std::string default_chip;
  bool has_simulator = true;  // which computes floats in float16
  double score_step = 0;      // its sigmoid moves in steps of this size, however small the result

  // For `opfit install`.
  std::vector<Strings> pip_arguments;  // of each `pip install`, in order
  int64_t installed_bytes = 0;
  std::string needs;  // of the machine
  bool is_only_for_linux = false;
  std::string licence;
};

struct BuildOptions {
  bool wants_device_file = false;
  std::optional<int64_t> memory_limit;  // bytes of RAM, for a compiler that can trade speed for memory
};

struct VendorBuild {
  Compilation report;
  bool has_hung = false;
  std::string device_file;                      // its contents
  std::unique_ptr<InferenceSession> simulator;  // null after a failure, or if the compiler has none
};

const VendorCompiler* simulator_of(const Runtime& runtime);  // null unless it is a compiler that has one

// OPFIT_COMPILERS, or a folder among the user's data. It has a virtual environment for each installed compiler.
Path compilers_folder();
// The Python of the compiler's own environment, if there is one. Otherwise the usual Python may have the compiler.
std::optional<Path> own_python(const std::string& compiler);

// Adds the records of a driver, which python/opfit/compilers/build.py describes.
void add_records(std::span<const std::string> records, Compilation& report);

}  // namespace opfit
