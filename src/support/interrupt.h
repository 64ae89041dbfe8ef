#pragma once

#include <exception>
#include <functional>

// Lets the program that calls the library stop long work. Each thread has its own test, or none.
namespace opfit {

class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

// Returns the test that it replaces.
std::function<bool()> set_interrupt_test(std::function<bool()> wants_to_stop);

// Throws Interrupted if the test says so. Cheap enough for every node, since it asks only every few milliseconds.
void poll_interrupt();
void check_interrupt();  // asks at once

}  // namespace opfit
