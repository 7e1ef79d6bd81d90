#include "common/base/local_socket.hpp"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "common/base/error.hpp"

namespace ferry {
namespace {

/// One byte, and room for descriptors.
struct Parcel {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(max_files_at_once * sizeof(int))> rights{};
  msghdr message{nullptr, 0, &data, 1, rights.data(), rights.size(), 0};
};

}  // namespace

std::pair<Descriptor, Descriptor> socket_pair(int type) {
  int ends[2];
  if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) != 0) fail_errno("socketpair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

bool send_files(const Descriptor& socket, std::span<const int> files) {
  if (files.size() > max_files_at_once) fail("cannot send {} files at once", files.size());
  Parcel parcel;
  if (!files.empty()) {
    cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
    *header = {CMSG_LEN(files.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), files.data(), files.size_bytes());
  }
  parcel.message.msg_controllen = files.empty() ? 0 : CMSG_SPACE(files.size_bytes());
  return ::sendmsg(socket.get(), &parcel.message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

std::vector<Descriptor> receive_files(const Descriptor& socket) {
  Parcel parcel;
  const ssize_t size =
      TEMP_FAILURE_RETRY(::recvmsg(socket.get(), &parcel.message, MSG_CMSG_CLOEXEC));
  if (size < 0) fail_errno("cannot receive files");
  std::vector<Descriptor> files;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&parcel.message)) {
    std::vector<int> numbers((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(header), std::span(numbers).size_bytes());
    for (const int number : numbers) files.emplace_back(number);
  }
  return files;
}

}  // namespace ferry
