#include "support/platform/channel.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "support/interrupt.h"
#include "support/platform/launcher.h"
#include "support/platform/posix/socket_pair.h"

// A pair of sockets, since writing to a pipe whose reader has died would raise SIGPIPE.
namespace opfit {
namespace {

template <class Transfer>
size_t when_ready(pollfd request, const Process& child, const Transfer& transfer) {
  for (;;) {
    poll_interrupt();
    if (child.is_overdue()) return 0;
    if (poll(&request, 1, 100) <= 0) continue;
    const ssize_t count = transfer();
    if (count >= 0) return count;
    if (errno != EAGAIN && errno != EINTR) return 0;
  }
}

}  // namespace

struct Channel::Ends {
  int ours, theirs;
};

Channel::Channel() {
  std::array<int, 2> pair{};
  if (!make_socket_pair(pair)) throw std::system_error(errno, std::generic_category());
  ends_ = std::make_unique<Ends>(Ends{pair[0], pair[1]});
  fcntl(ends_->ours, F_SETFL, O_NONBLOCK);
}

Channel::~Channel() {
  close(ends_->ours);
  close_theirs();
}

int Channel::their_input() const { return ends_->theirs; }

int Channel::their_output() const { return ends_->theirs; }

void Channel::close_theirs() {
  if (ends_->theirs >= 0) close(std::exchange(ends_->theirs, -1));
}

size_t Channel::send(std::string_view bytes, const Process& child) {
  const int socket = ends_->ours;
  return when_ready({socket, POLLOUT, 0}, child,
                    [&] { return ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL); });
}

size_t Channel::receive(std::span<char> buffer, const Process& child) {
  const int socket = ends_->ours;
  return when_ready({socket, POLLIN, 0}, child, [&] { return recv(socket, buffer.data(), buffer.size(), 0); });
}

void Channel::shut_down() { shutdown(ends_->ours, SHUT_RDWR); }

}  // namespace opfit
