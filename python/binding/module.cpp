#include "binding.h"
#include "opfit/embedding.h"
#include "report/common.h"

namespace opfit::binding {
namespace {

// Not a std::exception, since the API would turn that into an Error.
struct RaisedInCallback {
  std::exception_ptr exception;
};

}  // namespace

void call_api(const std::function<void()>& work) {
  std::exception_ptr raised;  // by a signal's handler, or by a callback
  const Cancellation cancellation([&] {
    const nb::gil_scoped_acquire gil;
    if (!raised && PyErr_CheckSignals() != 0) raised = std::make_exception_ptr(nb::python_error());
    return raised != nullptr;
  });
  try {
    const nb::gil_scoped_release released;
    work();
  } catch (const RaisedInCallback& callback) {
    raised = callback.exception;
  } catch (const Error& error) {
    if (!raised) nb::module_::import_("opfit.errors").attr("raise_error")(to_json(error).dump(), to_text(error));
  }
  if (raised) std::rethrow_exception(raised);
}

void call_back(const std::function<void()>& work) {
  const nb::gil_scoped_acquire gil;
  try {
    work();
  } catch (const nb::python_error&) {
    throw RaisedInCallback{std::current_exception()};
  }
}

std::shared_ptr<nb::object> share(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

}  // namespace opfit::binding

NB_MODULE(_native, module) {
  using namespace opfit::binding;
  opfit::set_python(nb::cast<std::string>(nb::module_::import_("sys").attr("executable")));
  nb::set_leak_warnings(false);  // a Session may well live until Python exits
  bind_options(module);
  bind_commands(module);
  bind_session(module);
}
