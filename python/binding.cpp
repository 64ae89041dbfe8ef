#include <nanobind/nanobind.h>

#include <exception>
#include <string>
#include <vector>

#include "cli/caller.h"
#include "cli/commands.h"
#include "opfit/common.h"
#include "opfit/embedding.h"

// Python's keywords are the command line's flags, so this file knows no option. Text crosses as bytes: paths and the
// names in a model need not be UTF-8.
namespace {

namespace nb = nanobind;
using namespace opfit;

std::string to_string(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

nb::tuple call(const nb::list& words, const nb::object& score) {
  std::vector<std::string> arguments;
  for (const nb::handle word : words) arguments.push_back(to_string(word));

  std::exception_ptr raised;  // by a signal's handler, or by `score`
  const Cancellation cancellation([&] {
    const nb::gil_scoped_acquire gil;
    if (!raised && PyErr_CheckSignals() != 0) raised = std::make_exception_ptr(nb::python_error());
    return raised != nullptr;
  });
  cli::Caller caller;
  if (!score.is_none()) {
    caller.score = [&](const std::string& path) {
      const nb::gil_scoped_acquire gil;
      try {
        return nb::cast<double>(score(to_bytes(path)));
      } catch (const nb::python_error&) {
        raised = std::current_exception();
        throw Error(Error::Cause::bad_input, "the score function failed");
      }
    };
  }

  int status = 0;
  {
    const nb::gil_scoped_release released;
    status = cli::dispatch({cli::convert_command(), cli::check_command(), cli::inspect_command(), cli::run_command(),
                            cli::compare_command()},
                           arguments);
  }
  if (raised) std::rethrow_exception(raised);
  return nb::make_tuple(status, to_bytes(caller.json), to_bytes(caller.text), to_bytes(caller.errors));
}

}  // namespace

NB_MODULE(_native, module) {
  set_python(to_string(nb::module_::import_("os").attr("fsencode")(nb::module_::import_("sys").attr("executable"))));
  module.def("call", call, nb::arg("words"), nb::arg("score").none());
}
