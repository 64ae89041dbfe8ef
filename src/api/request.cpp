#include "api/request.h"

#include <algorithm>

#include "api/command_printer.h"
#include "api/encoder.h"
#include "api/parse_options.h"
#include "compile/lower.h"
#include "formats/formats.h"
#include "scaling/stated_preparation.h"
#include "support/byte_sizes.h"
#include "support/platform/paths.h"
#include "verify/check_options.h"

namespace opfit {
namespace {

void check_tail(const ConvertOptions& flags, const Path& output) {
  if (flags.tail.empty()) return;
  if (flags.edit.stop_at.empty()) bad_input("--tail writes what --stop-at cuts off, so it needs that too");
  if (flags.calibration.split_outputs) bad_input("give either --tail or --split-outputs, not both");
  if (!format_for_extension(flags.tail)) bad_input("the name of the tail should end in {}", written_extensions());
  if (is_same_path(flags.tail, output)) bad_input("--tail and -o name the same file");
}

// The encoder's outputs are held in memory, and are large.
void run_encoder(Request& request) {
  constexpr int kMostCalibrationSamples = 32;
  ConvertOptions& flags = request.flags;
  DataOptions& data = flags.verify.data;
  const ModelUnderTest decoder = load_for_test(flags.model);
  Strings unused = flags.no_verify ? Strings() : data.sources;
  std::erase_if(unused,
                [&](const std::string& source) { return std::ranges::count(flags.calibration.sources, source) > 0; });
  for (const auto& [sources, count] :
       {std::pair(flags.calibration.sources, std::min(flags.calibration.samples, kMostCalibrationSamples)),
        std::pair(unused, flags.verify.samples)}) {
    if (sources.empty()) continue;
    const Strings notes =
        encode_sources(data, sources, decoder, {.most_samples = static_cast<size_t>(std::max(count, 1))});
    request.notes.insert(request.notes.end(), notes.begin(), notes.end());
  }
}

std::optional<int64_t> parse_memory_limit(const std::string& text, const Profile& target) {
  if (text.empty()) return std::nullopt;
  const std::optional<int64_t> bytes = parse_memory_size(text);
  if (!bytes) bad_input("--memory-limit takes a size such as 256k, 2MB or 512KiB, not \"{}\"", text);
  if (target.memory_planner.empty()) {
    Strings planned = built_in_profiles();
    std::erase_if(planned, [](const std::string& name) { return load_profile(name, {}).memory_planner.empty(); });
    bad_input("opfit cannot work out the RAM that {} needs. --memory-limit goes with --target {}", target.name,
              join(planned, ", "));
  }
  return bytes;
}

}  // namespace

bool is_same_path(const Path& a, const Path& b) { return real_path(a) == real_path(b); }

Request parse_request(const ConvertOptions& flags, Profile target, const Model& source) {
  const bool is_named_in_full = !flags.format.empty() || format_for_extension(flags.output);
  const std::string extension(is_named_in_full ? "" : format_of(target.format).extension);
  Request request{.flags = flags, .output = flags.output + extension, .target = std::move(target)};
  check_options(verify_options(flags), source.origin, request.target.format);
  request.options = parse_options(flags, source.graph);
  request.options.memory_limit = parse_memory_limit(flags.memory_limit, request.target);
  LoaderPlan loading = plan_for_loader(flags, source, request.target, request.options);
  request.sidecar = std::move(loading.sidecar);
  check_tail(flags, request.output);
  check_opset(request.target, flags.opset);

  DataOptions data = flags.verify.data;
  if (flags.no_verify) data.sources.clear();
  if (data.prepare.empty() && !loading.preparation.empty()) data.prepare = {loading.preparation};
  StatedPreparation stated =
      stated_preparation({flags.model, source, request.target, request.options}, data, flags.calibration.sources);
  request.flags.verify.data.prepare = std::move(stated.prepare);  // for calibration and verification alike
  request.notes = std::move(stated.notes);
  request.notes.insert(request.notes.end(), loading.notes.begin(), loading.notes.end());
  if (!flags.verify.data.encoder.empty()) run_encoder(request);
  request.options.calibration = parse_calibration(request.flags, request.target.format, request.output);
  request.command_for = command_printer(request.flags, request.options, request.output, source.origin);
  return request;
}

Request tail_request(const Request& request, const Compiled& head) {
  ConvertOptions flags{
      .model = request.flags.model, .output = request.flags.tail, .no_verify = request.flags.no_verify};
  flags.verify.host = request.flags.verify.host;
  return {.flags = flags,
          .output = flags.output,
          .target = parse_target(flags),
          .options = tail_options(head, request.options),
          .command_for = command_printer(flags, {}, flags.output, head.model.origin)};
}

}  // namespace opfit
