#pragma once

#include "advice/dry_run.h"
#include "loaders/loader.h"
#include "opfit/convert.h"

namespace opfit {

// The flags of one conversion, parsed and checked.
struct Request {
  ConvertOptions flags;  // with --prepare completed from what the model says
  Path output;           // with its extension
  Profile target;
  CompileOptions options;
  Strings notes;  // on what was added to --prepare, and for the loader
  std::optional<Sidecar> sidecar;
  // For options that differ from `options`. Flags whose values are unchanged keep the user's spelling.
  CommandPrinter command_for;
};

bool is_same_path(const Path& a, const Path& b);  // with links followed; neither need exist

// `target` is parse_target(flags), and `source` the model that they name.
Request parse_request(const ConvertOptions& flags, Profile target, const Model& source);

// For the file that --tail names.
Request tail_request(const Request& request, const Compiled& head);

}  // namespace opfit
