#include "server/worker/control.hpp"

#include <sys/socket.h>

#include <array>
#include <cstring>

namespace ferry::control {
namespace {

/// One byte, and room for a descriptor.
struct Parcel {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights{};
  msghdr message{nullptr, 0, &data, 1, rights.data(), rights.size(), 0};
};

}  // namespace

void send_file(const Descriptor& socket, const Descriptor& file) {
  Parcel parcel;
  if (const int number = file.get(); file) {
    cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
    *header = {CMSG_LEN(sizeof number), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), &number, sizeof number);
  } else {
    parcel.message.msg_controllen = 0;
  }
  ::sendmsg(socket.get(), &parcel.message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

Descriptor receive_file(const Descriptor& socket) {
  Parcel parcel;
  int number = -1;
  if (TEMP_FAILURE_RETRY(::recvmsg(socket.get(), &parcel.message, MSG_CMSG_CLOEXEC)) == 1) {
    if (const cmsghdr* header = CMSG_FIRSTHDR(&parcel.message)) {
      std::memcpy(&number, CMSG_DATA(header), sizeof number);
    }
  }
  return Descriptor(number);
}

}  // namespace ferry::control
