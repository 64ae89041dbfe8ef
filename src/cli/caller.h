#pragma once

#include <functional>
#include <string>

namespace opfit::cli {

// A program that runs commands in its own process. While it lives, it gets what commands on its thread would print.
class Caller {
 public:
  Caller();
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller();

  static Caller* current();  // none in the opfit program

  std::function<double(const std::string& path)> score;  // in place of --score
  std::string json;                                      // the result or the error
  std::string text;                                      // the result
  std::string errors;

 private:
  Caller* outer_;
};

}  // namespace opfit::cli
