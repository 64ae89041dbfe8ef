#include "runtime/runtime_process.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "data/npy.h"
#include "formats/formats.h"
#include "formats/model_files.h"
#include "runtime/python.h"
#include "support/interrupt.h"
#include "support/platform/process.h"
#include "support/words.h"

// The messages are described in python/opfit/runner.py.
namespace opfit {
namespace {

constexpr std::pair<const char*, const char*> kScripts[] = {
#include "embedded/runner.inc"
};
constexpr std::string_view kReady = "\nopfit runner 1\n";

// `python -c` would import from the current folder, which may hold anything.
constexpr const char* kStarter = "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv[1])";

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

}  // namespace

class RuntimeProcess::Connection {
 public:
  Connection(std::string via, double seconds) : via_(std::move(via)), seconds_(seconds) {}

  bool is_serving(int generation) const { return child_ && generation == generation_; }
  int generation() const { return generation_; }
  std::string whereabouts() const { return via_.empty() ? "" : fmt::format(" via `{}`", via_); }

  // The reply without its "ok". A refusal starts with `failure`.
  Strings ask(const std::vector<std::string_view>& request, const std::string& failure) {
    if (!child_) start();
    Strings reply;
    try {
      child_->set_time_limit(seconds_);
      write_length(request.size());
      for (const std::string_view part : request) {
        write_length(part.size());
        child_->write(part);
      }
      for (uint64_t count = read_length(); count > 0; --count) reply.push_back(child_->read(read_length()));
    } catch (const Interrupted&) {
      child_.reset();  // or the next request would get this one's reply
      throw;
    } catch (const Hang& fault) {
      child_.reset();
      throw Hang(fmt::format("{}: it {}", failure, fault.what()));
    } catch (const ChildFailure& fault) {
      child_.reset();
      // A runtime's end is reported in a reply, so this says nothing about the model.
      if (!via_.empty()) bad_input("the link was lost: `{}` {}", via_, fault.what());
      throw ChildFailure(fmt::format("{}: it {}", failure, fault.what()));
    }
    if (reply.at(0) == "ended") {
      const std::string how = std::exchange(child_, nullptr)->describe_end(reply.at(1));
      throw ChildFailure(fmt::format("{}: it {}", failure, how));
    }
    if (reply.at(0) == "missing") throw MissingRuntime(reply.at(1) + whereabouts());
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
      return ask({"file", (folder / name).string(), file.text()}, fmt::format("cannot send {}", name.string())).at(0);
    };
    for (const Path& name : weight_files(model, read_model(model))) send(name);
    return send(model.filename());
  }

 private:
  void start() {
    const std::string python = find_python();
    const std::string source = kScripts[0].second;
    try {
      // Some commands hand their arguments to a shell and some do not, so the far side gets the plain word "sh".
      child_ = std::make_unique<Child>(via_.empty() ? Strings{python, "-c", kStarter, source}
                                                    : Strings{"sh", "-c", via_ + " sh"});
      if (!via_.empty()) {
        child_->write(
            fmt::format("exec \"${{OPFIT_PYTHON:-python3}}\" -c {} {}\n", shell_word(kStarter), shell_word(source)));
      }
      for (std::string seen; !seen.ends_with(kReady);) seen += child_->read(1);  // past any greeting
      ++generation_;
    } catch (const ChildFailure& fault) {
      child_.reset();
      if (!via_.empty()) bad_input("cannot start Python through `{}`: it {}", via_, fault.what());
      throw MissingRuntime(fmt::format("{} {}; OPFIT_PYTHON names another Python", python, fault.what()));
    }
  }

  void write_length(uint64_t length) { child_->write({reinterpret_cast<const char*>(&length), sizeof length}); }

  uint64_t read_length() {
    uint64_t length = 0;
    std::memcpy(&length, child_->read(sizeof length).data(), sizeof length);
    return length;
  }

  std::string via_;
  double seconds_;
  std::unique_ptr<Child> child_;
  int generation_ = 0;
  int deliveries_ = 0;
};

class RuntimeProcess::PythonSession : public InferenceSession {
 public:
  PythonSession(Connection& connection, Path model, Runtime runtime, Strings selection)
      : connection_(connection),
        model_(std::move(model)),
        runtime_(std::move(runtime)),
        selection_(std::move(selection)) {
    load();
  }

  ~PythonSession() override {
    try {
      if (connection_.is_serving(generation_)) connection_.ask({"close", handle_}, "");
    } catch (const std::exception&) {  // the model is gone either way
    }
  }

  std::string description() const override { return description_; }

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

  void load() {
    const std::string path = connection_.deliver(model_);
    const Strings reply = connection_.ask({"load", runtime_.name, runtime_.reference ? "reference" : "deployed", path},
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
  return std::make_unique<PythonSession>(*connection_, model, runtime, std::move(signature));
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
