// Talks to itself on the loopback address of its argument, and checks that sockets are as Linux's.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "expect.h"

typedef struct {
  struct sockaddr_storage storage;
  socklen_t size;
} Place;
#define AT(place) (struct sockaddr*)&(place).storage

static struct addrinfo* loopback;
static char text[64];

static int open_socket(int type) { return socket(loopback->ai_family, type, 0); }

static int bound_socket(int type, Place* place) {
  const int fd = open_socket(type);
  EXPECT(bind(fd, loopback->ai_addr, loopback->ai_addrlen) == 0);
  place->size = sizeof place->storage;
  EXPECT(getsockname(fd, AT(*place), &place->size) == 0 && place->size == loopback->ai_addrlen);
  return fd;
}

static int option(int fd, int level, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  EXPECT(getsockopt(fd, level, name, &value, &size) == 0 && size == sizeof value);
  return value;
}

static int await(int fd, short events) {
  struct pollfd polled = {fd, events, 0};
  EXPECT(poll(&polled, 1, -1) == 1);
  return polled.revents;
}

static double seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void limit_waits(int fd, int name) {
  struct timeval limit = {0, 20000};
  EXPECT(setsockopt(fd, SOL_SOCKET, name, &limit, sizeof limit) == 0);
  socklen_t size = sizeof limit;
  limit.tv_usec = 0;
  EXPECT(getsockopt(fd, SOL_SOCKET, name, &limit, &size) == 0 && limit.tv_usec >= 20000);
}

static void check_stream(int client, int server) {
  EXPECT_ERROR(recv(server, text, 1, MSG_DONTWAIT), EAGAIN);
  struct iovec pieces[] = {{"he", 2}, {"llo", 3}};
  EXPECT(sendmsg(client, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 2}, MSG_NOSIGNAL) == 5);
  EXPECT(recv(server, text, 5, MSG_PEEK | MSG_WAITALL) == 5);
  int count = 0;
  EXPECT(ioctl(server, FIONREAD, &count) == 0 && count == 5);
  EXPECT(read(server, text, 2) == 2 && memcmp(text, "hello", 5) == 0);

  limit_waits(server, SO_RCVTIMEO);
  EXPECT(recv(server, text, 10, MSG_WAITALL) == 3);
  const double start = seconds();
  EXPECT_ERROR(read(server, text, 1), EAGAIN);
  EXPECT(seconds() - start >= 0.01);

  static char bulk[1 << 16];
  limit_waits(client, SO_SNDTIMEO);
  long sent = 0;
  for (ssize_t size; (size = write(client, bulk, sizeof bulk)) > 0;) sent += size;
  EXPECT(errno == EAGAIN);
  EXPECT(shutdown(client, SHUT_WR) == 0);
  EXPECT_ERROR(send(client, "x", 1, MSG_NOSIGNAL), EPIPE);
  for (ssize_t size; await(server, POLLIN) && (size = read(server, bulk, sizeof bulk)) > 0;) {
    sent -= size;
  }
  EXPECT(sent == 0);
}

static void check_tcp(void) {
  Place place, peer = {.size = sizeof peer.storage}, own = peer;
  const int listener = bound_socket(SOCK_STREAM, &place);
  int client = open_socket(SOCK_STREAM);
  EXPECT_ERROR(connect(client, AT(place), place.size), ECONNREFUSED);
  EXPECT_ERROR(getpeername(client, AT(peer), &peer.size), ENOTCONN);

  const int eager = open_socket(SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC);
  EXPECT((fcntl(eager, F_GETFL) & O_NONBLOCK) && fcntl(eager, F_GETFD) == FD_CLOEXEC);
  EXPECT_ERROR(connect(eager, AT(place), place.size), EINPROGRESS);
  fd_set writable;
  FD_ZERO(&writable);
  FD_SET(eager, &writable);
  EXPECT(select(eager + 1, NULL, &writable, NULL, NULL) == 1 && (await(eager, POLLOUT) & POLLERR));
  EXPECT(option(eager, SOL_SOCKET, SO_ERROR) == ECONNREFUSED);

  EXPECT_ERROR(accept(listener, NULL, NULL), EINVAL);
  EXPECT(listen(listener, 4) == 0 && option(listener, SOL_SOCKET, SO_ACCEPTCONN) == 1);
  EXPECT_ERROR(bind(open_socket(SOCK_STREAM), AT(place), place.size), EADDRINUSE);
  EXPECT(connect(client, AT(place), place.size) == 0);
  EXPECT_ERROR(connect(client, AT(place), place.size), EISCONN);
  int server = accept(listener, AT(peer), &peer.size);
  EXPECT(getsockname(client, AT(own), &own.size) == 0 && memcmp(&own, &peer, sizeof own) == 0);
  EXPECT(option(server, SOL_SOCKET, SO_TYPE) == SOCK_STREAM);
  EXPECT(option(server, SOL_SOCKET, SO_DOMAIN) == loopback->ai_family);
  EXPECT(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
  EXPECT(option(client, IPPROTO_TCP, TCP_NODELAY) == 1);
  EXPECT_ERROR(setsockopt(client, SOL_SOCKET, 9999, &(int){1}, sizeof(int)), ENOPROTOOPT);
  check_stream(client, server);

  client = open_socket(SOCK_STREAM | SOCK_NONBLOCK);
  EXPECT_ERROR(connect(client, AT(place), place.size), EINPROGRESS);
  EXPECT(await(client, POLLOUT) == POLLOUT && option(client, SOL_SOCKET, SO_ERROR) == 0);
  server = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
  EXPECT_ERROR(read(server, text, 1), EAGAIN);
  struct linger linger = {1, 5};
  socklen_t size = sizeof linger;
  EXPECT(setsockopt(client, SOL_SOCKET, SO_LINGER, &linger, size) == 0);
  EXPECT(getsockopt(client, SOL_SOCKET, SO_LINGER, &linger, &size) == 0);
  EXPECT(linger.l_onoff == 1 && linger.l_linger == 5);
  EXPECT(setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, size) == 0);
  close(client);
  await(server, POLLIN);
  EXPECT_ERROR(read(server, text, 1), ECONNRESET);
  limit_waits(listener, SO_RCVTIMEO);
  EXPECT_ERROR(accept(listener, NULL, NULL), EAGAIN);
}

static void check_udp(void) {
  Place place, from = {.size = sizeof from.storage};
  const int server = bound_socket(SOCK_DGRAM, &place);
  const int client = open_socket(SOCK_DGRAM);
  EXPECT_ERROR(send(client, "x", 1, 0), EDESTADDRREQ);
  EXPECT(sendto(client, "", 0, 0, AT(place), place.size) == 0);
  EXPECT(sendto(client, "question", 8, 0, AT(place), place.size) == 8);
  EXPECT(recvfrom(server, text, sizeof text, 0, AT(from), &from.size) == 0);
  EXPECT(recv(server, text, 1, MSG_PEEK | MSG_TRUNC) == 8);
  struct msghdr message = {.msg_iov = &(struct iovec){text, 3}, .msg_iovlen = 1};
  EXPECT(recvmsg(server, &message, 0) == 3 && message.msg_flags == MSG_TRUNC);
  EXPECT(sendto(server, "answer", 6, 0, AT(from), from.size) == 6);
  EXPECT(await(client, POLLIN) == POLLIN && read(client, text, sizeof text) == 6);

  // The server's port stays ours, but takes no more from the client.
  EXPECT(connect(server, AT(place), place.size) == 0 &&
         connect(client, AT(place), place.size) == 0);
  EXPECT(write(client, "x", 1) == 1);
  EXPECT_ERROR(recv(client, text, 1, 0), ECONNREFUSED);
  limit_waits(client, SO_RCVTIMEO);
  EXPECT_ERROR(recv(client, text, 1, 0), EAGAIN);
  EXPECT(connect(client, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr)) == 0);
  EXPECT_ERROR(send(client, "x", 1, 0), EDESTADDRREQ);
}

static void check_pairs(void) {
  int ends[2];
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  check_stream(ends[0], ends[1]);
  EXPECT(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  EXPECT(write(ends[0], "one", 3) == 3 && write(ends[0], "two", 3) == 3);
  EXPECT(ioctl(ends[1], FIONBIO, &(int){1}) == 0 && read(ends[1], text, sizeof text) == 3);
  EXPECT(read(ends[1], text, sizeof text) == 3 && memcmp(text, "two", 3) == 0);
  EXPECT_ERROR(read(ends[1], text, 1), EAGAIN);
  EXPECT_ERROR(listen(STDOUT_FILENO, 1), ENOTSOCK);
}

static int signalled[2];
static volatile sig_atomic_t signals;

/// The third signal gives a restarted call something to read.
static void on_signal(int number) {
  if (++signals == 3 && number == SIGALRM) EXPECT(write(signalled[1], "x", 1) == 1);
}

static void check_signals(void) {
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, signalled) == 0);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
  EXPECT(recv(signalled[0], text, 1, 0) == 1);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
  EXPECT_ERROR(recvfrom(signalled[0], text, 1, 0, NULL, NULL), EINTR);
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
  signal(SIGALRM, SIG_IGN);

  signal(SIGPIPE, on_signal);
  signals = 0;
  close(signalled[1]);
  EXPECT_ERROR(send(signalled[0], "x", 1, 0), EPIPE);
  EXPECT(signals == 1);
}

static void check_names(const char* host) {
  char service[8];
  struct addrinfo* list;
  struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM};
  EXPECT(getaddrinfo("localhost", "1883", &hints, &list) == 0);
  EXPECT(list->ai_protocol == IPPROTO_UDP);
  EXPECT(getnameinfo(list->ai_addr, list->ai_addrlen, text, sizeof text, service, sizeof service,
                     NI_NUMERICHOST | NI_NUMERICSERV) == 0);
  EXPECT(strcmp(text, "127.0.0.1") == 0 && strcmp(service, "1883") == 0);
  freeaddrinfo(list);
  hints = (struct addrinfo){.ai_family = AF_INET6, .ai_flags = AI_V4MAPPED | AI_NUMERICHOST};
  EXPECT(getaddrinfo("127.0.0.1", NULL, &hints, &list) == 0);
  EXPECT(IN6_IS_ADDR_V4MAPPED(&((struct sockaddr_in6*)list->ai_addr)->sin6_addr));
  EXPECT(getaddrinfo("localhost", NULL, &hints, &list) == EAI_NONAME);
  EXPECT(getaddrinfo(host, "no-such-service", NULL, &list) == EAI_SERVICE);
  EXPECT(getnameinfo(loopback->ai_addr, loopback->ai_addrlen, text, 2, NULL, 0, NI_NUMERICHOST) ==
         EAI_OVERFLOW);

  const struct hostent* entry = gethostbyname("localhost");
  EXPECT(strcmp(inet_ntoa(*(struct in_addr*)entry->h_addr), "127.0.0.1") == 0);
  EXPECT(inet_addr("127.0.0.1") == htonl(INADDR_LOOPBACK));
  EXPECT(strcmp(if_indextoname(if_nametoindex("lo"), text), "lo") == 0);
  struct ifaddrs* interfaces;
  EXPECT(getifaddrs(&interfaces) == 0);
  int found = 0;
  for (const struct ifaddrs* next = interfaces; next; next = next->ifa_next) {
    found |= next->ifa_addr && (next->ifa_flags & IFF_LOOPBACK) &&
             memcmp(next->ifa_addr, loopback->ai_addr, loopback->ai_addrlen) == 0;
  }
  EXPECT(found);
  freeifaddrs(interfaces);
}

int main(int argc, char** argv) {
  const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST};
  if (argc != 2 || getaddrinfo(argv[1], NULL, &numeric, &loopback) != 0) return 2;
  check_tcp();
  check_udp();
  check_pairs();
  check_signals();
  check_names(argv[1]);
  puts("done");
}
