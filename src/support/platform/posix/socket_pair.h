#pragma once

#include <fcntl.h>
#include <sys/socket.h>

#include <array>

namespace opfit {

// Two connected sockets, which the programs that this one starts do not inherit. Sets errno if it fails.
inline bool make_socket_pair(std::array<int, 2>& ends) {
#ifdef SOCK_CLOEXEC
  return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
#else
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return false;
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return true;
#endif
}

}  // namespace opfit
