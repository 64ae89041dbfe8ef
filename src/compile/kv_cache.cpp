#include "compile/kv_cache.h"

#include <algorithm>

#include "passes/caches.h"
#include "passes/fixed_cache.h"
#include "passes/passes.h"
#include "support/words.h"

namespace opfit {

std::vector<GrowingState> growing_state(const Graph& imported) {
  std::vector<GrowingState> state;
  for (const Cache& cache : find_caches(imported)) {
    if (cache.grows)
      state.push_back({imported.inputs()[cache.input].name, imported.outputs()[cache.output].name, cache.axis});
  }
  return state;
}

void check_cache_form(const Graph& imported, const KvCache& asked, const Format& format,
                      const std::string& model_name) {
  if (asked.form == CacheForm::keep || asked.form == CacheForm::ports) return;
  if (asked.form == CacheForm::stateful && format.exporter->hold_state == nullptr)
    bad_input("{} cannot hold a cache that grows; use --kv-cache ports, or a length such as 256", format.dialect);
  const std::vector<Cache> caches = find_caches(imported);
  if (caches.empty() || !std::ranges::all_of(caches, &Cache::grows)) {
    bad_input(
        "--kv-cache needs a cache that grows, and {} has none: an input of dynamic length that attention reads, and "
        "that an output gives back with the new tokens added",
        model_name);
  }
}

void fix_caches(Model& model, const KvCache& asked) {
  constexpr int64_t kUsualPrefill = 64;
  simplify(model.graph);  // once, so that both entry points get the same weights
  Graph decode = with_fixed_caches(model.graph, asked.length, 1);
  decode.name = "decode";
  const std::string position = decode.inputs().back().name;
  model.notes.push_back(
      fmt::format("The caches have {}. Start with zeros, feed each call's back, and give \"{}\" the number of tokens "
                  "that they hold.",
                  counted(asked.length, "slot"), position));

  model.entry_points.clear();
  if (takes_any_token_count(model.graph)) {
    const int64_t steps = asked.prefill != 0 ? asked.prefill : std::clamp<int64_t>(asked.length / 2, 1, kUsualPrefill);
    const auto prefill = std::make_shared<Graph>(with_fixed_caches(model.graph, asked.length, steps));
    prefill->name = kPrefill;
    model.entry_points.push_back({kPrefill, prefill});
    model.notes.push_back(
        fmt::format("The entry point \"{}\" takes one token, and \"{}\" takes {}.", decode.name, kPrefill, steps));
  } else if (asked.prefill != 0) {
    bad_input("--prefill needs a model that takes any number of tokens, and this one takes a fixed number");
  } else {
    model.notes.emplace_back("The source takes a fixed number of tokens, so there is no entry point for prefill.");
  }
  model.graph = std::move(decode);
}

}  // namespace opfit
