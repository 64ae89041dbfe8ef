#pragma once

#include "graph/model.h"
#include "support/platform/file.h"

namespace opfit {

// The runtime, or Python itself, is not installed.
class MissingRuntime : public Refusal {
 public:
  using Refusal::Refusal;
};

// A model that is loaded on some runtime. Whatever goes wrong there, a crash included, is a Refusal.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual std::string description() const = 0;  // "LiteRT 2.4.1 (x86_64 CPU, reference kernels)"
  // Stored values, in the order of the file's ports. State carries over from one call to the next.
  virtual Tensors run(const Tensors& inputs) = 0;
  virtual void reset() {}  // forgets the state
};

struct Runtime {
  std::string name = "builtin";
  bool reference = false;  // with its optimisations off

  // "litert", or "litert:reference" and "litert:deployed", which override `reference`. BadInput lists the names.
  static Runtime parse(std::string_view text, bool reference);
  static Runtime own(Dialect format, bool reference);
  bool is_builtin() const { return name == "builtin"; }
  bool reads(Dialect format) const;
};

// Where the vendors' runtimes run: a Python process, started when first needed and again after a crash. It serves
// any number of models, and must outlive their Runners.
class RuntimeProcess {
 public:
  static constexpr double kDefaultSeconds = 600;

  // `via` is a shell command that runs its arguments elsewhere, such as "ssh pi"; files then go over its streams.
  explicit RuntimeProcess(std::string via = {}, double seconds = kDefaultSeconds);
  ~RuntimeProcess();

  // On the built-in engine too. Entry point k > 0 is the model's `siblings[k - 1]`, whose ports give the order of
  // inputs and outputs. Only the engine and LiteRT run those, and LiteRT only if they have a signature.
  std::unique_ptr<Runner> load(const Path& model, const Runtime& runtime, size_t entry_point = 0);

 private:
  class Connection;
  class VendorRunner;
  std::unique_ptr<Connection> connection_;
};

// Runs an imported model. Its inputs after the first `own_inputs`, and as many of its last outputs, are hidden state.
std::unique_ptr<Runner> engine_runner(Model model, size_t own_inputs, bool tuned = true, int threads = 0);
// Hides a model's last inputs and outputs, which are its state: it starts as zeros and is fed back.
std::unique_ptr<Runner> with_hidden_state(std::unique_ptr<Runner> runner, Types state);

}  // namespace opfit
