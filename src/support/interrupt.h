#pragma once

#include <exception>
#include <functional>

// Lets the program that calls the library stop long work. Each thread may set a callback that says whether to stop.
namespace opfit {

class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

// Returns the callback that it replaces.
std::function<bool()> set_interrupt_test(std::function<bool()> wants_to_stop);

// Throws Interrupted if the callback says to stop. Cheap enough for every node: it calls back at most every 50 ms.
void poll_interrupt();
void check_interrupt();  // the same, but always calls back

}  // namespace opfit
