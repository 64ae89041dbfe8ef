#include "opfit/convert.h"

#include <list>

#include "advice/remedies.h"
#include "api/describe.h"
#include "api/device_build.h"
#include "api/errors.h"
#include "api/parse_options.h"
#include "api/save.h"
#include "api/verify_task.h"
#include "compile/fit.h"
#include "compile/kv_cache.h"
#include "compile/report.h"
#include "formats/common/entry_point_file.h"
#include "formats/formats.h"
#include "formats/model_files.h"
#include "runtime/runner.h"
#include "support/platform/paths.h"
#include "support/words.h"

namespace opfit {
namespace {

void append(Strings& list, const Strings& more) { list.insert(list.end(), more.begin(), more.end()); }

// Makes the folders that the results need, and removes those again that stay empty.
class NewFolders {
 public:
  explicit NewFolders(const Request& request) {
    if (!request.flags.make_folders) return;
    for (const Path& file : {request.output, Path(request.flags.device_file)}) {
      if (!file.empty()) make(absolute_path(file).parent_path());
    }
  }
  NewFolders(const NewFolders&) = delete;
  NewFolders& operator=(const NewFolders&) = delete;
  ~NewFolders() {
    std::error_code not_empty;
    for (; !made_.empty(); made_.pop_back()) std::filesystem::remove(made_.back(), not_empty);
  }

 private:
  void make(const Path& folder) {
    if (std::filesystem::exists(folder) || folder == folder.root_path()) return;  // a drive may be missing
    make(folder.parent_path());
    if (std::filesystem::create_directory(folder)) made_.push_back(folder);
  }

  std::vector<Path> made_;
};

// The result's files, the loader's, and last the tail's. Staging comes before compiling, so that a bad path is refused
// at once.
std::list<StagedFiles> stage_outputs(const Request& request, const Model& source) {
  const ConvertOptions& flags = request.flags;
  protect_source(flags.model, source, request.output);
  if (request.options.edits.kv_cache.form == CacheForm::fixed &&
      exporter_of(request.target.format).has_entry_point_files)
    protect_source(flags.model, source, entry_point_file(request.output, kPrefill));
  if (!flags.tail.empty()) protect_source(flags.model, source, flags.tail);
  std::list<StagedFiles> staged;
  staged.emplace_back(request.output);
  if (request.sidecar) staged.emplace_back(request.sidecar->path).create().write(request.sidecar->text);
  if (!flags.tail.empty()) staged.emplace_back(flags.tail);
  return staged;
}

// Those that verification will first try on this machine.
std::vector<Runtime> runtimes_that_verify(const Request& request, const Model& source) {
  const VerifyOptions& checks = request.flags.verify;
  if (request.flags.no_verify) return {};
  std::vector<Runtime> runtimes = {checks.against.empty() ? Runtime::default_for(source.origin, true)
                                                          : Runtime::parse(checks.against, true)};
  const std::string& on = checks.on.empty() ? request.target.runtime : checks.on;
  if (checks.host.via.empty())
    runtimes.push_back(on.empty() ? Runtime::default_for(request.target.format, false) : Runtime::parse(on, false));
  return runtimes;
}

Compiled compile_request(Model source, const Request& request) try {
  return compile_best(std::move(source), request.target, request.options);
} catch (const RangeClash& clash) {
  const Model as_read = read_model(request.flags.model);
  throw Refusal(with_way_out(clash, {as_read, request.target, request.command_for}, request.options));
}

// The file is read back, so that the report tells what is in it and a file that cannot be read is never left behind.
ModelInfo describe_file(const Path& written, const Compiled& compiled, const Request& request) try {
  if (const Dialect format = request.target.format; !format_of(format).importer) {
    ModelInfo info = describe(compiled.model, request.output.string());
    info.format = format.name;
    return info;
  }
  return describe(read_model(written), request.output.string());
} catch (const BadInput& fault) {
  decline("internal error, please report it: the converted file cannot be read back: {}", fault.what());
}

void report_compilation(const Compiled& compiled, ConvertResult& result) {
  result.rewrites = rewrite_counts(compiled.legalized);
  result.rewritten = rewritten_layers(compiled.legalized);
  result.quantization = compiled.quantization;
  result.notes = compiled.model.notes;
  result.warnings = compiled.warnings;
  if (result.fit && !result.fit->causes.empty()) {
    result.warnings.push_back(fmt::format("{} of {} stay on the CPU; `opfit check` on the result says why",
                                          result.fit->layers_on_cpu, counted(result.fit->layers, "layer")));
  }
}

void report_verification(Verification found, ConvertResult& result) {
  result.verification = std::move(found.comparison);
  result.loss = std::move(found.loss);
  result.command = std::move(found.command);
  append(result.warnings, found.warnings);
}

// The tail is a plain conversion of the rest of the source, whose inputs take the head's outputs.
void convert_tail(const Compiled& head, const Request& head_request, StagedFiles& files, ConvertResult& result) {
  const Request request = tail_request(head_request, head);
  Compiled compiled = compile(read_model(request.flags.model), request.target, request.options);
  const Path written = save(compiled, request, files);
  const ModelInfo tail = describe_file(written, compiled, request);
  const Verification found = request.flags.no_verify ? Verification{} : verify(compiled, written, verify_task(request));

  if (found.failed() && (!result.verification || result.verification->match)) result.verification = found.comparison;
  std::string note = fmt::format("{} holds the tail, {}, and takes the outputs of {}", request.output.string(),
                                 counted(tail.layers, "layer"), head_request.output.string());
  for (size_t i = head.io_map.outputs.size(); i < tail.inputs.size(); ++i) {
    note += fmt::format(", and the source's own input \"{}\"", tail.inputs[i].name);
  }
  const bool agrees = found.verified() && found.comparison->import_checked;
  result.notes.push_back(note + (agrees ? ". It agrees with the same part of the source." : "."));
  for (const std::string& warning : found.warnings) result.warnings.push_back("of the tail, " + warning);
}

}  // namespace

ConvertResult convert(const ConvertOptions& given) try {
  // Load.
  const ConvertOptions options = with_loader_paths(given);
  Profile target = parse_target(options);
  Model source = read_model(options.model);
  const Request request = parse_request(options, std::move(target), source);
  const NewFolders folders(request);
  std::list<StagedFiles> staged = stage_outputs(request, source);
  DeviceBuild device(request, source);
  ConvertResult result{.source = describe(source, options.model)};
  const EarlyRunner runner(runtimes_that_verify(request, source));

  // Compile.
  Compiled compiled = compile_request(std::move(source), request);
  result.fit = require_fit(compiled, request.target, request.options);
  check_for_loader(options, compiled, request.target);
  const bool is_estimated = result.fit && result.fit->costs.memory && result.fit->costs.memory->is_estimate;
  if (!is_estimated) require_memory(compiled, result.fit, request.options);

  // Save, under temporary names.
  const Path written = save(compiled, request, staged.front());
  result.result = describe_file(written, compiled, request);
  report_compilation(compiled, result);

  // Verify.
  if (!options.no_verify) report_verification(verify(compiled, written, verify_task(request)), result);
  device.run(compiled, written, result);
  if (!result.failed() || options.force)
    require_memory(compiled, result.fit, request.options);  // by the compiler's figure, if it gave one

  if (!options.tail.empty()) convert_tail(compiled, request, staged.back(), result);
  append(result.notes, request.notes);
  if (result.failed() && !options.force) return result;
  for (StagedFiles& files : staged) {
    for (const Path& path : files.commit()) result.files.push_back(path.string());
  }
  device.commit(result);
  return result;
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
