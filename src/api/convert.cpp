#include "opfit/convert.h"

#include "api/describe.h"
#include "api/errors.h"
#include "fit/fit.h"
#include "formats/formats.h"
#include "passes/passes.h"
#include "verify/raised.h"

namespace opfit {

ConvertResult convert(const ConvertOptions& options) try {
  const Format* format = format_for_extension(options.output);
  if (!format) bad_input("cannot tell a format from {}: end the name in .onnx, .tflite or .xml", options.output);
  Model model = read_model(options.model);
  ConvertResult result{.source = describe(model, options.model)};
  const std::string failure = fmt::format("{} cannot be converted to {}", options.model, format->dialect);
  const size_t layers = model.graph.size();

  block_on(format_of(model.origin).raise(model, {.same_format = model.origin == format->dialect}), failure, layers);
  if (options.channels_last) make_boundary_channels_last(model);
  FitOptions fitting{.approximate = options.approximate};
  fitting.lowering.opset = options.opset;
  fitting.lowering.half_weights = model.half_weights ? HalfWeights::exact : HalfWeights::none;
  const Fitted fitted = fit_and_lower(model, *format, fitting);
  block_on(fitted.blocked, failure, layers);

  StagedFiles files(options.output);
  format->write(model, files);
  files.close();
  for (const Path& path : files.commit()) result.files.push_back(path.string());

  std::map<std::string, int64_t> rewrites;
  for (const AppliedRewrite& applied : fitted.rewrites) ++rewrites[std::string(applied.rewrite->name)];
  result.rewrites = largest_first(rewrites);
  result.result = describe(model, options.output);
  result.result.format = to_string(format->dialect);
  result.notes = model.notes;
  return result;
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
