#include "verify/check_options.h"

#include "runtime/registry.h"

namespace opfit {

void check_options(const VerifyOptions& options, Dialect reference, Dialect tested) {
  for (const auto& [name, format] : {std::pair(options.against, reference), std::pair(options.on, tested)}) {
    if (name.empty() || Runtime::parse(name, false).definition().reads(format)) continue;
    bad_input("{} does not read {} files; convert the model first, or use {}", name, format,
              Runtime::default_for(format, false).name);
  }
  if (options.tolerance && !(*options.tolerance >= 0)) bad_input("--tolerance cannot be negative");
  if (!options.host.via.empty() && !options.on.empty()) {
    if (const Runtime runtime = Runtime::parse(options.on, false); !runtime.definition().is_in_python()) {
      bad_input("{} runs only on this machine; with --via, name a vendor's runtime",
                runtime.is_builtin() ? "the built-in engine" : runtime.name);
    }
  }
  if (options.data.sources.empty() && !options.data.encoder.empty())
    bad_input("--encoder needs --data, such as a sound");
  if (options.samples < 1) bad_input("--samples must be at least 1");
  if (options.data.sources.empty() && !options.data.prepare.empty()) bad_input("--prepare needs --data");
}

}  // namespace opfit
