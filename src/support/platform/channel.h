#pragma once

#include <memory>
#include <span>
#include <string_view>

namespace opfit {

class Process;

// Carries bytes to the standard input of a child process, and from its standard output.
class Channel {
 public:
  Channel();  // throws std::system_error
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // File descriptors for the child.
  int their_input() const;
  int their_output() const;
  void close_theirs();  // once the child has its own

  // Both wait until some bytes pass, and return how many. They return 0 if the child has closed its end or is overdue.
  // The wait can be interrupted.
  size_t send(std::string_view bytes, const Process& child);
  size_t receive(std::span<char> buffer, const Process& child);

  void shut_down();  // the child reads the end of its input

 private:
  struct Ends;
  std::unique_ptr<Ends> ends_;
};

}  // namespace opfit
