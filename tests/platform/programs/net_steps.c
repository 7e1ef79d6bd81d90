// Takes the steps that its arguments name, and prints how each ends. A step is a verb, which a
// host and a port may follow: "tcp", "connect 127.0.0.1 80".
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int fd = -1;
static struct sockaddr_storage peer;
static socklen_t peer_size;
static char text[256];

static int await_text(int milliseconds) {
  if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, milliseconds) != 1) return strcpy(text, "none"), 0;
  peer_size = sizeof peer;
  return recvfrom(fd, text, sizeof text - 1, 0, (struct sockaddr*)&peer, &peer_size);
}

static int take_step(const char* verb, struct sockaddr* address, socklen_t size) {
#define IS(name) (strcmp(verb, name) == 0)
  if (IS("tcp")) return fd = socket(AF_INET, SOCK_STREAM, 0);
  if (IS("tcp6")) return fd = socket(AF_INET6, SOCK_STREAM, 0);
  if (IS("udp")) return fd = socket(AF_INET, SOCK_DGRAM, 0);
  if (IS("raw")) return socket(AF_INET, SOCK_RAW, IPPROTO_ICMP);
  if (IS("local")) return socket(AF_UNIX, SOCK_STREAM, 0);
  if (IS("given")) return fd = atoi(getenv("FERRY_SOCKETS"));
  if (IS("connect")) return connect(fd, address, size);
  if (IS("disconnect")) return connect(fd, &(struct sockaddr){AF_UNSPEC}, sizeof *address);
  if (IS("bind")) return bind(fd, address, size);
  if (IS("share")) return setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  if (IS("listen")) return listen(fd, 1);
  if (IS("accept")) return fd = accept(fd, NULL, NULL);
  if (IS("send")) return sendto(fd, "ping", 4, MSG_NOSIGNAL, address, size);
  if (IS("reply")) return sendto(fd, "pong", 4, 0, (struct sockaddr*)&peer, peer_size);
  if (IS("receive")) return await_text(-1);
  if (IS("check")) return await_text(0);
  if (IS("read")) return read(fd, text, sizeof text - 1);
  if (IS("flood")) {
    while (write(fd, "x", 1) == 1) continue;
    return -1;
  }
  if (IS("options")) return setsockopt(fd, IPPROTO_IP, IP_OPTIONS, "\1\1\1\1", 4);
  if (IS("join")) {
    const struct ip_mreq group = {((struct sockaddr_in*)address)->sin_addr,
                                  {htonl(INADDR_LOOPBACK)}};
    return setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &group, sizeof group);
  }
  const int flags = IS("name") ? 0 : NI_NUMERICHOST;
  return getnameinfo(address, size, text, sizeof text, NULL, 0, flags);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i, fflush(stdout)) {
    const char* verb = strtok(argv[i], " ");
    const char* host = strtok(NULL, " ");
    struct addrinfo none = {0};
    struct addrinfo* found = &none;
    const int error = host ? getaddrinfo(host, strtok(NULL, " "), NULL, &found) : 0;
    memset(text, 0, sizeof text);
    if (error != 0 && error != EAI_SYSTEM) {
      printf("%s: %s\n", verb, gai_strerror(error));
    } else if (error != 0 || take_step(verb, found->ai_addr, found->ai_addrlen) < 0) {
      printf("%s: %m\n", verb);
    } else {
      puts(*text ? text : "ok");
    }
  }
}
