#include "api/avoid.h"

#include "advice/remedies.h"
#include "api/parse_options.h"
#include "api/request.h"
#include "formats/formats.h"

namespace opfit {

void suggest_avoiding(BadLayer& bad, const ConvertOptions& flags) {
  if (!format_for_extension(flags.output)) return;  // a format that is only read
  const Model source = read_model(flags.model);
  const Request request = parse_request(flags, parse_target(flags), source);
  bad.avoid = command_that_avoids(bad, {source, request.target, request.command_for}, request.options);
}

}  // namespace opfit
