#include "opfit/check.h"

#include <algorithm>

#include "advice/check.h"
#include "api/describe.h"
#include "api/errors.h"
#include "api/request.h"
#include "formats/formats.h"
#include "runtime/registry.h"

namespace opfit {
namespace {

// The flags that every suggested command starts from.
ConvertOptions as_conversion(const CheckOptions& options, const Profile& target) {
  std::string name = Path(options.model).stem().string() + "_" + target.name;
  std::replace(name.begin(), name.end(), '/', '_');
  return {.model = options.model,
          .output = name + std::string(format_of(target.format).extension),
          .target = options.target,
          .edit = options.edit,
          .quantize = options.quantize,
          .approximate = options.approximate,
          .avoid = options.avoid,
          .no_verify = true};
}

}  // namespace

CheckResult check(const CheckOptions& options) try {
  if (options.target.empty()) bad_input("name a target with --target; `opfit targets` lists the built-in ones");
  const Model source = read_model(options.model);
  const Profile target = load_profile(options.target, runtime_names(), source.origin);
  const Request request = parse_request(as_conversion(options, target), target, source);
  CheckResult result = check_model(options.model, {source, request.target, request.command_for}, request.options);
  result.model = describe(source, options.model);
  return result;
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
