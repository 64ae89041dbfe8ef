#include "support/platform/channel.h"

#include <system_error>

// A web page has no child processes. Without the sockets of posix/, the module holds no code for the network.
namespace opfit {

struct Channel::Ends {};

Channel::Channel() { throw std::system_error(std::make_error_code(std::errc::not_supported)); }

Channel::~Channel() = default;

int Channel::their_input() const { return -1; }

int Channel::their_output() const { return -1; }

void Channel::close_theirs() {}

size_t Channel::send(std::string_view /*bytes*/, const Process& /*child*/) { return 0; }

size_t Channel::receive(std::span<char> /*buffer*/, const Process& /*child*/) { return 0; }

void Channel::shut_down() {}

}  // namespace opfit
