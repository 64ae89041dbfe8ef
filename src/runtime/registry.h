#pragma once

#include "graph/model.h"
#include "runtime/session.h"
#include "support/platform/file.h"

// The registry of runtimes. No other code knows a runtime by its name.
namespace opfit {

struct LoadRequest {
  Path model;
  bool reference = false;  // turn the runtime's optimisations off
  size_t entry_point = 0;  // 0 for the main graph, else Model::entry_points[entry_point - 1]
};

struct VendorCompiler;

// What opfit knows of a runtime. Formats go by their Dialect::id.
struct RuntimeDefinition {
  std::string name;                          // for --on and --against, in lower case
  Strings formats;                           // that it reads; empty: all
  Strings default_for;                       // the formats that it runs where the user names no runtime
  Strings stands_in_for;                     // those for which it is the reference where their own runtime is missing
  Strings fixed_size_formats;                // those for which it cannot resize a dynamic input between calls
  bool calls_entry_points = false;           // other than a file's main graph
  bool builds_every_layer = false;           // also those outside a cut
  const VendorCompiler* compiler = nullptr;  // set for one that compiles for an NPU; see runtime/vendor_compiler.h
  std::string module;                        // these two tell whether one in Python is installed
  Strings packages;                          // that hold the module, by pip's names; the first is the usual one
  // Loads a model in this process. Null for a runtime that has a class in python/opfit/runner.py instead.
  std::unique_ptr<InferenceSession> (*load)(const LoadRequest& request) = nullptr;

  bool is_in_python() const { return load == nullptr; }  // only these can run on another machine
  bool reads(Dialect format) const;
  bool can_resize(Dialect format) const;
};

Strings runtime_names();  // in the order in which messages list them

// For a program that brings a runtime of its own. Call it before any other thread uses opfit.
void register_runtime(RuntimeDefinition runtime);

// A choice of a runtime, and of its mode.
struct Runtime {
  std::string name = "builtin";
  bool reference = false;  // with its optimisations off
  std::string chip;        // for a vendor's compiler

  // "NAME", or "NAME:reference" and "NAME:deployed", which override `reference`. BadInput lists the names.
  // A compiler's NAME may be followed by "@CHIP".
  static Runtime parse(std::string_view text, bool reference);
  static Runtime default_for(Dialect format, bool reference);  // the built-in engine, if no other claims the format
  static std::optional<Runtime> stand_in_for(Dialect format);  // another vendor's, with its optimisations off

  const RuntimeDefinition& definition() const;
  bool is_builtin() const { return name == Runtime().name; }
};

}  // namespace opfit
