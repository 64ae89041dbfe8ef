#include "api/device_build.h"

#include <algorithm>
#include <utility>

#include "api/verify_task.h"
#include "formats/formats.h"
#include "formats/model_files.h"
#include "runtime/installed.h"
#include "runtime/runtime_process.h"
#include "runtime/vendor_compiler.h"
#include "support/words.h"
#include "verify/simulated.h"

namespace opfit {
namespace {

Runtime compiler_of(const Profile& target) {
  Runtime compiler = Runtime::parse(target.compiler, false);
  const RuntimeDefinition& definition = compiler.definition();
  if (!definition.compiler || !definition.reads(target.format)) {
    bad_input("{} names {} as its compiler, but that compiles no {} files", target.name, compiler.name, target.format);
  }
  if (!target.chip.empty()) compiler.chip = target.chip;
  return compiler;
}

void check_device_path(const Request& request, const Model& source) {
  const ConvertOptions& flags = request.flags;
  protect_source(flags.model, source, flags.device_file);
  for (const Path& output : {request.output, Path(flags.tail)}) {
    for (const Path& file : output.empty() ? std::vector<Path>() : files_written_for(output)) {
      if (is_same_path(file, flags.device_file))
        bad_input("--device-file names {}, which the conversion writes as well", file.string());
    }
  }
}

// The compiler does not count what the runtime keeps for itself.
std::optional<int64_t> memory_for_compiler(const CompileOptions& options, const ConvertResult& result) {
  if (!options.memory_limit || !result.fit || !result.fit->costs.memory) return options.memory_limit;
  return std::max<int64_t>(*options.memory_limit - result.fit->costs.memory->bookkeeping, 1);
}

// A build may end well and still be of no use. Empty if it is of use.
std::string why_useless(const VendorBuild& build, const BuildOptions& options, const ConvertResult& result) {
  const Compilation& report = build.report;
  const bool was_foreseen = result.fit && result.fit->layers_on_cpu == result.fit->layers;
  const bool lacks_file = options.wants_device_file && build.device_file.empty();
  if (report.npu_parts == 0 && (lacks_file || (!was_foreseen && !report.on_cpu.empty()))) {
    return fmt::format("{} put nothing on the NPU", report.compiler);
  }
  return {};
}

// Compilers leave Reshapes of their own making to the CPU, at next to no cost.
void warn_of_unforeseen_layers(const Compilation& report, ConvertResult& result) {
  const auto count =
      std::ranges::count_if(report.on_cpu, [](const CompiledLayer& layer) { return lowercase(layer.op) != "reshape"; });
  if (count == 0 || (result.fit && result.fit->layers_on_cpu > 0)) return;
  result.warnings.push_back(fmt::format("{} leaves {} on the CPU that the profile did not foresee", report.compiler,
                                        counted(count, "layer")));
}

}  // namespace

DeviceBuild::DeviceBuild(const Request& request, const Model& source) : request_(request) {
  const ConvertOptions& flags = request.flags;
  const bool wants_file = !flags.device_file.empty();
  if (request.target.compiler.empty() && (wants_file || !flags.chip.empty())) {
    bad_input("{} is for a target that has a vendor's compiler, and {} has none",
              wants_file ? "--device-file" : "--chip", request.target.name);
  }
  if (wants_file && flags.no_compile) bad_input("give either --device-file or --no-compile, not both");
  if (request.target.compiler.empty() || flags.no_compile || (flags.no_verify && !wants_file)) return;
  compiler_ = compiler_of(request.target);
  if (!wants_file) return;

  check_device_path(request, source);
  require(!installed_for_compiler(compiler_->name).versions.empty(), "--device-file needs a compiler, but {}",
          missing_compiler_text(compiler_->name));
  device_file_ = &files_.emplace(flags.device_file).create();
}

void DeviceBuild::run(const Compiled& compiled, const Path& written, ConvertResult& result) {
  const ConvertOptions& flags = request_.flags;
  Sink* const device_file = std::exchange(device_file_, nullptr);
  if (!compiler_ || (result.failed() && !flags.force)) return;

  RuntimeProcess process = make_runtime_process({.timeout = flags.verify.host.timeout});  // on this machine
  const BuildOptions options{device_file != nullptr, memory_for_compiler(request_.options, result)};
  VendorBuild build;
  try {
    build = process.compile(written, *compiler_, options);
  } catch (const MissingRuntime& cause) {
    if (device_file) throw;
    result.warnings.push_back(fmt::format("the vendor's compiler has not seen the result, because {}", cause.what()));
    return;
  }

  const bool was_refused = !build.report.failure.empty();
  if (!was_refused) build.report.failure = why_useless(build, options, result);
  if (build.report.failure.empty()) warn_of_unforeseen_layers(build.report, result);
  if (!build.device_file.empty() && device_file) {
    device_file->write(build.device_file);
    device_file_ = device_file;
  }
  if (!was_refused && !build.simulator && result.verification) {
    build.report.notes.push_back(
        fmt::format("There is no simulator for {}, so what it compiled was not run.", compiler_->name));
  }
  result.compilation = build.report;
  if (options.memory_limit && build.report.ram_bytes && result.fit && result.fit->costs.memory) {
    MemoryNeed& need = *result.fit->costs.memory;
    need.running = need.loading = *build.report.ram_bytes + need.bookkeeping;
    need.is_estimate = false;
  }

  // After a refusal, this looks for the layer that is to blame.
  const bool is_worth_running =
      was_refused ? !build.has_hung : build.simulator && build.report.npu_parts > 0 && build.report.failure.empty();
  const bool has_run = !flags.verify.on.empty() && Runtime::parse(flags.verify.on, false).name == compiler_->name;
  const bool is_verified = result.verification && result.verification->match;
  if (!is_verified || !is_worth_running || has_run) return;
  try {
    VerifyTask task = verify_task(request_);
    task.checks.on = fmt::format("{}@{}", compiler_->name, compiler_->chip);
    result.simulation = verify_on_simulator(compiled, written, task, std::move(build.simulator));
  } catch (const Refusal& cause) {
    result.warnings.push_back(fmt::format("the result was not run on {}, because {}", compiler_->name, cause.what()));
  }
}

void DeviceBuild::commit(ConvertResult& result) {
  if (!files_ || !device_file_) return;
  for (const Path& path : files_->commit()) result.files.push_back(path.string());
}

std::string runtime_on_chip(const std::string& on, const Profile& target) {
  const bool is_bare = !on.empty() && lowercase(on) == target.compiler && !target.chip.empty();
  return is_bare ? fmt::format("{}@{}", target.compiler, target.chip) : on;
}

}  // namespace opfit
