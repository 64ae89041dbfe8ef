#pragma once

#include "compile/options.h"
#include "formats/common/lower.h"

// Gives a decoder's caches the form that --kv-cache asks for.
namespace opfit {

constexpr const char* kPrefill = "prefill";  // the name of that entry point

// BadInput if the imported model, or the format, cannot have its caches in that form.
void check_cache_form(const Graph& imported, const KvCache& asked, const Format& format, const std::string& model_name);

// For CacheForm::fixed: the model becomes the entry point "decode", and gains "prefill".
void fix_caches(Model& model, const KvCache& asked);

std::vector<GrowingState> growing_state(const Graph& imported);

}  // namespace opfit
