#include "runtime/runtime_process.h"

#include <algorithm>
#include <utility>

#include "data/npy.h"
#include "formats/formats.h"
#include "formats/model_files.h"
#include "runtime/installed.h"
#include "runtime/python.h"
#include "runtime/runner.h"
#include "runtime/vendor_compiler.h"
#include "support/interrupt.h"
#include "support/words.h"

// The messages are described in python/opfit/runner/server.py.
namespace opfit {
namespace {

constexpr std::pair<const char*, const char*> kDrivers[] = {
#include "embedded/drivers.inc"
};

// The "signature" request, without the handle, that selects a further entry point.
Strings signature_of(const Model& model, size_t entry_point) {
  const Importer& importer = importer_of(model.origin);
  const Body& entry_graph = model.entry_points.at(entry_point - 1);
  const Graph& graph = *entry_graph.graph;
  require(importer.has_signature(graph), "the graph \"{}\" has no signature to call it by", entry_graph.name);
  Strings arguments = {"signature", entry_graph.name, std::to_string(graph.inputs().size())};
  for (const std::vector<Port>* ports : {&graph.inputs(), &graph.outputs()}) {
    for (const Port& port : *ports) {
      arguments.push_back(importer.name_in_signature(port));
      require(!arguments.back().empty(), "the signature \"{}\" leaves out \"{}\"", entry_graph.name, port.name);
    }
  }
  return arguments;
}

Strings names_of(const std::vector<Port>& ports) {
  Strings names;
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

// The "ports" request, without the handle.
Strings ports_of(const Model& whole, const Model& part, const NamedTensors& frozen) {
  Strings inputs = names_of(part.graph.inputs());
  for (const NamedTensor& input : frozen) inputs.push_back(input.name);
  Strings request = {"ports", part.graph.name};
  for (const Strings& names : {inputs, names_of(part.graph.outputs()), names_of(whole.graph.inputs()),
                               names_of(whole.graph.outputs()), importer_of(whole.origin).imported_ops()}) {
    request.push_back(join(names, "\n"));
  }
  return request;
}

// A layer that opfit refuses may hold code, which the framework would run when it builds that layer.
void require_every_layer_imports(Model whole, const Model& part, const Runtime& runtime) {
  for (const Port& own : whole.graph.inputs()) {
    const auto edited = std::ranges::find(part.graph.inputs(), own.name, &Port::name);
    if (edited != part.graph.inputs().end()) own.value.data().type = edited->value.type();
  }
  const Problems problems = importer_of(whole.origin).import_ops(whole, {});
  if (problems.empty()) return;
  decline("{} is given only files whose every layer opfit imports, and \"{}\" is refused: {}", runtime.name,
          problems[0].layer.name, problems[0].reason);
}

// Feeds the same further inputs on every call.
class SessionWithFrozenInputs : public InferenceSession {
 public:
  SessionWithFrozenInputs(std::unique_ptr<InferenceSession> session, NamedTensors frozen)
      : session_(std::move(session)), frozen_(std::move(frozen)) {}

  std::string description() const override { return session_->description(); }
  void reset() override { session_->reset(); }

  Tensors run(const Tensors& inputs) override {
    Tensors all = inputs;
    for (const NamedTensor& input : frozen_) all.push_back(input.tensor);
    return session_->run(all);
  }

 private:
  std::unique_ptr<InferenceSession> session_;
  NamedTensors frozen_;
};

// For a compiler that has no simulator: another runtime runs the file that it was given.
class SessionAfterCompiling : public InferenceSession {
 public:
  SessionAfterCompiling(std::unique_ptr<InferenceSession> session, std::string compiler)
      : session_(std::move(session)), compiler_(std::move(compiler)) {}

  std::string description() const override {
    return fmt::format("{}, since {} compiles it but has no simulator", session_->description(), compiler_);
  }
  Tensors run(const Tensors& inputs) override { return session_->run(inputs); }
  void reset() override { session_->reset(); }

 private:
  std::unique_ptr<InferenceSession> session_;
  std::string compiler_;
};

}  // namespace

class RuntimeProcess::Connection {
 public:
  // Without a Python of its own, it takes the usual one.
  Connection(std::string via, double seconds, std::optional<Path> own_python = {})
      : via_(std::move(via)), seconds_(seconds), own_python_(std::move(own_python)) {}

  // One like this for a compiler. On another machine that gets no environment of its own.
  std::unique_ptr<Connection> for_compiler(const std::string& name) const {
    return std::make_unique<Connection>(via_, seconds_, via_.empty() ? own_python(name) : std::nullopt);
  }

  bool is_serving(int generation) const { return runner_ && generation == generation_; }
  int generation() const { return generation_; }
  std::string whereabouts() const { return via_.empty() ? "" : fmt::format(" via `{}`", via_); }

  // The reply without its "ok". A refusal starts with `failure`.
  Strings ask(const std::vector<std::string_view>& request, const std::string& failure) {
    if (!runner_) start();
    Strings reply;
    try {
      runner_->send(request, seconds_);
      reply = runner_->receive();
    } catch (const Interrupted&) {
      runner_.reset();  // or the next request would get this one's reply
      throw;
    } catch (const Hang& fault) {
      runner_.reset();
      throw Hang(fmt::format("{}: it {}", failure, fault.what()));
    } catch (const ChildFailure& fault) {
      runner_.reset();
      // A runtime's end is reported in a reply, so this says nothing about the model.
      if (!via_.empty()) bad_input("the link was lost: `{}` {}", via_, fault.what());
      throw ChildFailure(fmt::format("{}: it {}", failure, fault.what()));
    }
    if (reply.at(0) == "ended") {
      const std::string how = std::exchange(runner_, nullptr)->describe_end(reply.at(1));
      throw ChildFailure(fmt::format("{}: it {}", failure, how));
    }
    if (reply.at(0) == "missing") throw MissingRuntime(reply.at(1) + whereabouts());
    if (reply.at(0) == "usage") bad_input("{}", reply.at(1));
    if (reply.at(0) != "ok") decline("{}: {}", failure, reply.at(1));
    reply.erase(reply.begin());
    return reply;
  }

  // The model's path as the runner sees it.
  std::string deliver(const Path& model) {
    if (via_.empty()) return model.string();
    if (std::filesystem::is_directory(model)) bad_input("--via cannot send {}, which is a folder", model.string());
    const Path folder = std::to_string(deliveries_++);
    const auto send = [&](const Path& name) {
      const MappedFile file(model.parent_path() / name);
      return ask({"file", (folder / name).generic_string(), file.text()}, fmt::format("cannot send {}", name.string()))
          .at(0);
    };
    for (const Path& name : weight_files(model, read_model(model))) send(name);
    return send(model.filename());
  }

  void deliver_drivers() {
    if (is_serving(generation_with_drivers_)) return;
    for (const auto& [name, source] : kDrivers) {
      ask({"file", fmt::format("opfit_compilers/{}", name), source}, "cannot send the compilers' drivers");
    }
    generation_with_drivers_ = generation_;
  }

 private:
  void start() {
    ++generation_;
    if (via_.empty() && !own_python_) runner_ = EarlyRunner::take(seconds_);
    if (runner_) return;
    const std::string python = own_python_ ? own_python_->string() : find_python();
    try {
      std::unique_ptr<Runner> runner =
          via_.empty() ? Runner::here(python, own_python_.has_value()) : Runner::elsewhere(via_);
      runner->await_start();
      runner_ = std::move(runner);
    } catch (const ChildFailure& fault) {
      if (!via_.empty()) bad_input("cannot start Python through `{}`: it {}", via_, fault.what());
      throw MissingRuntime(
          fmt::format("{} {}{}", python, fault.what(), own_python_ ? "" : "; OPFIT_PYTHON names another Python"));
    }
  }

  std::string via_;
  double seconds_;
  std::optional<Path> own_python_;
  std::unique_ptr<Runner> runner_;
  int generation_ = 0;
  int generation_with_drivers_ = 0;
  int deliveries_ = 0;
};

class RuntimeProcess::PythonSession : public InferenceSession {
 public:
  PythonSession(Connection& connection, Path model, Runtime runtime, Strings selection, BuildOptions build = {})
      : connection_(connection),
        model_(std::move(model)),
        runtime_(std::move(runtime)),
        selection_(std::move(selection)),
        build_(build) {
    load();
  }

  ~PythonSession() override {
    try {
      if (connection_.is_serving(generation_)) connection_.ask({"close", handle_}, "");
    } catch (const std::exception&) {  // the model is gone either way
    }
  }

  std::string description() const override { return description_; }
  // These two are for a vendor's compiler.
  const Compilation& compilation() const { return compilation_; }
  std::string take_device_file() { return std::move(device_file_); }

  Tensors run(const Tensors& inputs) override {
    if (!connection_.is_serving(generation_)) load();
    Strings files;
    for (const Tensor& input : inputs) {
      files.push_back(
          npy_header(input).append(reinterpret_cast<const char*>(input.bytes().data()), input.byte_count()));
    }
    std::vector<std::string_view> request = {"run", handle_};
    request.insert(request.end(), files.begin(), files.end());

    Tensors outputs;
    for (std::string& part : connection_.ask(request, failure("failed to run"))) {
      const auto file = std::make_shared<std::string>(std::move(part));
      try {
        outputs.push_back(parse_npy(std::as_bytes(std::span(*file)), "an output", file));
      } catch (const BadInput& fault) {
        decline("{}: {}", failure("failed to run"), fault.what());
      }
    }
    return outputs;
  }

  void reset() override {
    if (connection_.is_serving(generation_)) connection_.ask({"reset", handle_}, failure("cannot reset"));
  }

 private:
  std::string failure(std::string_view verb) const {
    return fmt::format("{} {} {}", runtime_.name, verb, model_.filename().string());
  }

  // Returns the handle and the description, as "load" does.
  Strings compile() try {
    connection_.deliver_drivers();
    const std::string path = connection_.deliver(model_);
    const std::string limit = build_.memory_limit ? std::to_string(*build_.memory_limit) : "";
    Strings reply =
        connection_.ask({"compile", runtime_.name, runtime_.chip, path, build_.wants_device_file ? "yes" : "", limit},
                        failure("cannot compile"));
    device_file_ = std::move(reply.at(2));
    compilation_ = {
        .compiler = runtime_.name, .description = reply[1] + connection_.whereabouts(), .chip = runtime_.chip};
    add_records(std::span(reply).subspan(3), compilation_);
    return {reply[0], reply[1]};
  } catch (const MissingRuntime& cause) {
    if (!connection_.whereabouts().empty()) throw;
    const std::string text = missing_compiler_text(runtime_.name);
    // In the usual Python, what is missing is nearly always the compiler itself.
    const std::string module = runtime_.definition().module.substr(0, runtime_.definition().module.find('.'));
    const bool is_plain = std::string_view(cause.what()).ends_with(fmt::format("'{}'", module));
    throw MissingRuntime(is_plain ? text : fmt::format("{} ({})", text, cause.what()));
  }

  void load() {
    const Strings reply = runtime_.definition().compiler
                              ? compile()
                              : connection_.ask({"load", runtime_.name, runtime_.reference ? "reference" : "deployed",
                                                 connection_.deliver(model_)},
                                                failure("cannot load"));
    handle_ = reply.at(0);
    description_ = reply.at(1) + connection_.whereabouts();
    generation_ = connection_.generation();
    if (selection_.empty()) return;
    std::vector<std::string_view> request(selection_.begin(), selection_.end());
    request.insert(request.begin() + 1, handle_);
    const bool is_signature = selection_[0] == "signature";
    connection_.ask(request, failure(is_signature ? fmt::format("cannot call the signature \"{}\" of", selection_[1])
                                                  : "cannot load"));
  }

  Connection& connection_;
  Path model_;
  Runtime runtime_;
  Strings selection_;  // the request that says what to run, without the handle; empty for the first graph
  BuildOptions build_;
  Compilation compilation_;
  std::string device_file_;
  std::string handle_;
  std::string description_;
  int generation_ = 0;
};

RuntimeProcess::RuntimeProcess(std::string via, double seconds)
    : connection_(std::make_unique<Connection>(std::move(via), seconds)) {}

RuntimeProcess::~RuntimeProcess() = default;

std::unique_ptr<InferenceSession> RuntimeProcess::load(const Path& model, const Runtime& runtime, size_t entry_point) {
  const RuntimeDefinition& definition = runtime.definition();
  Strings signature;
  if (entry_point > 0 && (definition.is_in_python() || !definition.calls_entry_points)) {
    signature = signature_of(read_model(model), entry_point);
    require(definition.calls_entry_points,
            "{} cannot call the signature \"{}\" of {}: it runs only a file's first graph", runtime.name, signature[1],
            model.filename().string());
  }
  if (!definition.is_in_python()) return definition.load({model, runtime.reference, entry_point});
  auto session = std::make_unique<PythonSession>(connection_for(runtime), model, runtime, std::move(signature));
  if (!definition.compiler) return session;
  last_compilation_ = session->compilation();
  if (definition.compiler->has_simulator) return session;
  const Runtime stand_in = Runtime::default_for(format_with_id(definition.formats.at(0))->dialect, true);
  return std::make_unique<SessionAfterCompiling>(load(model, stand_in), session->description());
}

VendorBuild RuntimeProcess::compile(const Path& model, const Runtime& compiler, const BuildOptions& options) try {
  auto session = std::make_unique<PythonSession>(connection_for(compiler), model, compiler, Strings(), options);
  last_compilation_ = session->compilation();
  VendorBuild build{.report = session->compilation(), .device_file = session->take_device_file()};
  if (simulator_of(compiler)) build.simulator = std::move(session);
  return build;
} catch (const MissingRuntime&) {
  throw;
} catch (const Refusal& failure) {
  return {.report = {.compiler = compiler.name, .chip = compiler.chip, .failure = failure.what()},
          .has_hung = dynamic_cast<const Hang*>(&failure) != nullptr};
}

RuntimeProcess::Connection& RuntimeProcess::connection_for(const Runtime& runtime) {
  if (!runtime.definition().compiler) return *connection_;
  std::unique_ptr<Connection>& connection = compiler_connections_[runtime.name];
  if (!connection) connection = connection_->for_compiler(runtime.name);
  return *connection;
}

std::unique_ptr<InferenceSession> RuntimeProcess::load_part(const Path& model, const Model& part, NamedTensors frozen,
                                                            const Runtime& runtime) {
  Model whole = read_model(model);
  require(runtime.definition().calls_entry_points || part.graph.name == whole.graph.name,
          "{} runs only a file's first graph", runtime.name);
  Strings ports = ports_of(whole, part, frozen);
  if (runtime.definition().builds_every_layer) require_every_layer_imports(std::move(whole), part, runtime);
  return std::make_unique<SessionWithFrozenInputs>(
      std::make_unique<PythonSession>(*connection_, model, runtime, std::move(ports)), std::move(frozen));
}

Strings RuntimeProcess::ask(const Strings& request, const std::string& failure) {
  return connection_->ask({request.begin(), request.end()}, failure);
}

double time_limit(const HostOptions& options) {
  const double seconds = options.timeout.value_or(RuntimeProcess::kDefaultSeconds);
  if (!(seconds > 0)) bad_input("--timeout takes a number of seconds above 0");
  return seconds;
}

RuntimeProcess make_runtime_process(const HostOptions& options) {
  return RuntimeProcess(options.via, time_limit(options));
}

}  // namespace opfit
