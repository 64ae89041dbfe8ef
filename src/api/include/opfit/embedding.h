#pragma once

#include <functional>
#include <string>

// For programs that have the library built in.
namespace opfit {

// While this lives, calls on its thread ask `wants_to_stop` about every 50 ms. Once that gives true, which it must then
// go on doing, the call throws an Error and writes nothing.
class Cancellation {
 public:
  explicit Cancellation(std::function<bool()> wants_to_stop);
  Cancellation(const Cancellation&) = delete;
  Cancellation& operator=(const Cancellation&) = delete;
  ~Cancellation();

 private:
  std::function<bool()> outer_;
};

// The Python that runs the vendors' runtimes: OPFIT_PYTHON, or the one set here, or that of the checkout, or python3.
std::string python();
void set_python(const std::string& program);  // before any other thread calls the library

}  // namespace opfit
