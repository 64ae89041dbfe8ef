#include "opfit/session.h"

#include <mutex>

#include "binding.h"
#include "report/common.h"

namespace opfit::binding {
namespace {

// `load(runtime, model, reference)` returns an object with `description`, `run(named_arrays)` and `reset()`.
void load_in_process(SessionOptions& options, nb::object load) {
  options.load_in_process = [load = share(std::move(load))](const std::string& runtime, const std::string& path,
                                                            bool reference) {
    LoadedModel loaded;
    std::shared_ptr<nb::object> model;
    call_back([&] {
      model = share((*load)(runtime, path, reference));
      loaded.runtime = nb::cast<std::string>(model->attr("description"));
    });
    loaded.run = [model](std::vector<Array> inputs) {
      std::vector<Array> outputs;
      call_back([&] { outputs = from_numpy(model->attr("run")(to_numpy(std::move(inputs)))); });
      return outputs;
    };
    loaded.reset = [model] { call_back([&] { model->attr("reset")(); }); };
    return loaded;
  };
}

// Python's threads may share one. They wait for their turn without the GIL, which the call in progress may need.
class SharedSession {
 public:
  SharedSession(SessionOptions options, nb::object load) {
    if (!load.is_none()) load_in_process(options, std::move(load));
    call_api([&] { session_.emplace(options); });
  }

  std::string facts() const {
    return Json::object({{"runtime", session_->runtime()},
                         {"inputs", Json::list(session_->inputs())},
                         {"outputs", Json::list(session_->outputs())}})
        .dump();
  }

  nb::list run(nb::handle named_arrays) {
    std::vector<Array> arrays = from_numpy(named_arrays);
    call_api([&] {
      const std::scoped_lock lock(mutex_);
      arrays = session_->run(std::move(arrays));
    });
    return to_numpy(std::move(arrays));
  }

  void reset() {
    call_api([&] {
      const std::scoped_lock lock(mutex_);
      session_->reset();
    });
  }

 private:
  std::mutex mutex_;
  std::optional<Session> session_;
};

}  // namespace

void bind_session(nb::module_& module) {
  nb::class_<SharedSession>(module, "Session")
      .def(nb::init<SessionOptions, nb::object>(), nb::arg("options"), nb::arg("load").none())
      .def("facts", &SharedSession::facts)
      .def("run", &SharedSession::run)
      .def("reset", &SharedSession::reset);
}

}  // namespace opfit::binding
