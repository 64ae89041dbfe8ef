#pragma once

#include "data/npy.h"
#include "opfit/compilation.h"
#include "runtime/registry.h"

namespace opfit {

struct BuildOptions;
struct VendorBuild;

// Where the vendors' runtimes run: a Python process, started when first needed and again after a crash. It serves
// any number of models, and must outlive their sessions.
class RuntimeProcess {
 public:
  static constexpr double kDefaultSeconds = 600;

  // `via` is a shell command that runs its arguments elsewhere, such as "ssh pi"; files then go over its streams.
  explicit RuntimeProcess(std::string via = {}, double seconds = kDefaultSeconds);
  ~RuntimeProcess();

  // Loads a model on any runtime of the registry, whether or not that needs the process.
  // `entry_point` is as in LoadRequest; the ports of that graph give the order of inputs and outputs.
  std::unique_ptr<InferenceSession> load(const Path& model, const Runtime& runtime, size_t entry_point = 0);

  // For a format that is only read, on a runtime in Python. No edited copy of such a file can be written, so the
  // runtime is told which tensors to feed and to fetch: the ports of `part`, which is the file as read and edited.
  // `frozen` is fed on every call.
  std::unique_ptr<InferenceSession> load_part(const Path& model, const Model& part, NamedTensors frozen,
                                              const Runtime& runtime);

  // Runs a vendor's compiler. Throws MissingRuntime if that is not installed; any other failure is part of the result.
  VendorBuild compile(const Path& model, const Runtime& compiler, const BuildOptions& options);
  const std::optional<Compilation>& last_compilation() const { return last_compilation_; }  // by compile() or load()

  // A request of the runner's that needs no model. Returns the reply without its "ok"; a Refusal starts with `failure`.
  Strings ask(const Strings& request, const std::string& failure);

 private:
  class Connection;
  class PythonSession;
  Connection& connection_for(const Runtime& runtime);

  std::unique_ptr<Connection> connection_;
  std::map<std::string, std::unique_ptr<Connection>> compiler_connections_;  // each compiler has a process of its own
  std::optional<Compilation> last_compilation_;
};

double time_limit(const HostOptions& options);  // in seconds; BadInput unless it is above 0
RuntimeProcess make_runtime_process(const HostOptions& options);

}  // namespace opfit
