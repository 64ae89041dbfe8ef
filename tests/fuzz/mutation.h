#pragma once

#include <random>

#include "graph/node.h"

// Structure-aware mutations. libFuzzer's own seldom leave a model readable; these do, and so exercise the code after
// the reader.
namespace opfit::fuzz {

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void change_word(std::string& bytes);  // one aligned integer or float
  void change_protobuf(std::string& message);
  void change_tensorflow(std::string& message);
  void change_ir(std::string& contents);

  // For LLVMFuzzerCustomMutator. Leaves some inputs to libFuzzer.
  size_t mutate(uint8_t* data, size_t size, size_t most, void (Mutator::*change)(std::string&));

 private:
  size_t below(size_t end) { return random_() % end; }
  int64_t odd_integer();
  float odd_float();
  void change_message(std::string& message, Dialect dialect);
  bool change_op(std::string& word, Dialect dialect);

  std::minstd_rand random_;
};

}  // namespace opfit::fuzz

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed);
