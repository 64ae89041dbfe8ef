#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <exception>
#include <functional>

#include "opfit/common.h"

// Paths and the names in a model need not be UTF-8, so strings cross as os.fsencode and os.fsdecode would have them.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle text, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const auto encoded = steal<bytes>(PyUnicode_EncodeFSDefault(text.ptr()));
    if (!encoded.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value.assign(encoded.c_str(), encoded.size());
    return true;
  }

  static handle from_cpp(const std::string& text, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeFSDefaultAndSize(text.data(), std::ssize(text));
  }
};

namespace opfit::binding {

namespace nb = nanobind;

// Runs a call of the API without the GIL. Ctrl-C cancels it, and an Error is raised as an opfit.Error.
void call_api(const std::function<void()>& work);
// Runs Python code from within such a call. What it raises ends the call, and comes through unchanged.
void call_back(const std::function<void()>& work);
// Holds a Python object for the API, which may copy and drop it without the GIL.
std::shared_ptr<nb::object> share(nb::object object);

// These copy a list of (name, array) pairs, or one array. Arrays are contiguous and in the machine's byte order.
std::vector<Array> from_numpy(nb::handle named_arrays);
Array from_numpy(std::string name, nb::handle array);
// A list of (name, array) pairs that own the elements. NumPy has no bfloat16, so that becomes float32.
nb::list to_numpy(std::vector<Array> arrays);

void bind_options(nb::module_& module);
void bind_commands(nb::module_& module);
void bind_session(nb::module_& module);

}  // namespace opfit::binding
