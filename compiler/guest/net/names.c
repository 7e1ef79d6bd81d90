// From names to addresses and back. Only a name that is not an address itself goes to the host.
#include <arpa/inet.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/guest/host.h"
#include "compiler/guest/net/address.h"

enum { max_addresses = 64 };

typedef struct {
  struct addrinfo info;
  SocketAddress address;
  char name[];
} Entry;

/// The value of a string of digits, or -1.
static long decimal(const char* text) {
  const size_t size = strlen(text);
  return size > 0 && size < 10 && strspn(text, "0123456789") == size ? atol(text) : -1;
}

static bool parse_address(const char* text, SocketAddress* address) {
  if (inet_aton(text, &address->ipv4.sin_addr)) {
    address->any.sa_family = AF_INET;
    return true;
  }
  *address = (SocketAddress){.ipv6.sin6_family = AF_INET6};
  char host[INET6_ADDRSTRLEN] = {0};
  const size_t size = strcspn(text, "%");
  if (size >= sizeof host) return false;
  if (inet_pton(AF_INET6, memcpy(host, text, size), &address->ipv6.sin6_addr) != 1) return false;
  if (text[size] == '\0') return true;
  const long number = decimal(text + size + 1);
  address->ipv6.sin6_scope_id = number >= 0 ? (unsigned)number : if_nametoindex(text + size + 1);
  return address->ipv6.sin6_scope_id != 0;
}

/// Gives the number of addresses, of either family, or an error. `found` starts as zeroes.
static int find_addresses(const char* name, int port, int flags, SocketAddress* found) {
  if (name == NULL) {
    const bool passive = flags & AI_PASSIVE;
    found[0].ipv4.sin_family = AF_INET;
    found[0].ipv4.sin_addr.s_addr = htonl(passive ? INADDR_ANY : INADDR_LOOPBACK);
    found[1].ipv6.sin6_family = AF_INET6;
    found[1].ipv6.sin6_addr = passive ? in6addr_any : in6addr_loopback;
    return 2;
  }
  if (parse_address(name, found)) return 1;
  if ((flags & AI_NUMERICHOST) || strchr(name, ':')) return EAI_NONAME;
  int count;
  int error;
  do {
    error = REQUEST(name_lookup, ADDRESS(name), strlen(name), port, ADDRESS(found), max_addresses,
                    ADDRESS(&count));
  } while (error == EINTR);
  if (error == EAGAIN) return EAI_AGAIN;
  return posix_result(error) == 0 ? count : EAI_SYSTEM;
}

/// Keeps the addresses of the family that is asked for, and gives their number.
static int select_family(SocketAddress* found, int count, int family, int flags) {
  bool maps = family == AF_INET6 && (flags & AI_V4MAPPED);
  for (int i = 0; i < count && !(flags & AI_ALL); ++i) maps &= found[i].any.sa_family != AF_INET6;
  int kept = 0;
  for (int i = 0; i < count; ++i) {
    if (maps && found[i].any.sa_family == AF_INET) {
      const struct in6_addr mapped = {
          .s6_addr32 = {0, 0, htonl(0xffff), found[i].ipv4.sin_addr.s_addr}};
      found[i] = (SocketAddress){.ipv6 = {.sin6_family = AF_INET6, .sin6_addr = mapped}};
    }
    if (family == AF_UNSPEC || found[i].any.sa_family == family) found[kept++] = found[i];
  }
  return kept;
}

/// Gives the port, or an error.
static int find_port(const char* service, int flags) {
  if (service == NULL || *service == '\0') return 0;
  const long number = decimal(service);
  if (number >= 0) return number <= UINT16_MAX ? (int)number : EAI_SERVICE;
  if (flags & AI_NUMERICSERV) return EAI_NONAME;
  const struct servent* known = getservbyname(service, NULL);
  return known ? ntohs(known->s_port) : EAI_SERVICE;
}

static bool suits(const struct addrinfo* hints, int type, int protocol) {
  return (hints->ai_socktype == 0 || hints->ai_socktype == type) &&
         (hints->ai_protocol == 0 || hints->ai_protocol == protocol);
}

int getaddrinfo(const char* restrict name, const char* restrict service,
                const struct addrinfo* restrict hints, struct addrinfo** restrict list) {
  static const struct addrinfo no_hints;
  static const struct {
    int type, protocol;
  } kinds[] = {{SOCK_STREAM, IPPROTO_TCP}, {SOCK_DGRAM, IPPROTO_UDP}};
  if (hints == NULL) hints = &no_hints;
  const int flags = hints->ai_flags;
  const int family = hints->ai_family;
  if (name == NULL && service == NULL) return EAI_NONAME;
  if ((flags & ~(AI_PASSIVE | AI_CANONNAME | AI_NUMERICHOST | AI_V4MAPPED | AI_ALL | AI_ADDRCONFIG |
                 AI_NUMERICSERV)) != 0 ||
      (name == NULL && (flags & AI_CANONNAME))) {
    return EAI_BADFLAGS;
  }
  if (family != AF_UNSPEC && family != AF_INET && family != AF_INET6) return EAI_FAMILY;
  if (!suits(hints, SOCK_STREAM, IPPROTO_TCP) && !suits(hints, SOCK_DGRAM, IPPROTO_UDP)) {
    return EAI_SOCKTYPE;
  }
  const int port = find_port(service, flags);
  if (port < 0) return port;

  SocketAddress found[max_addresses] = {0};
  int count = find_addresses(name, port, flags, found);
  if (count < 0) return count;
  count = select_family(found, count, family, name ? flags : 0);
  if (count == 0) return EAI_NONAME;

  struct addrinfo* first = NULL;
  struct addrinfo** link = &first;
  for (int i = 0; i < count; ++i) {
    for (int kind = 0; kind < 2; ++kind) {
      if (!suits(hints, kinds[kind].type, kinds[kind].protocol)) continue;
      const bool named = first == NULL && (flags & AI_CANONNAME);
      Entry* entry = malloc(sizeof *entry + (named ? strlen(name) + 1 : 0));
      if (entry == NULL) {
        freeaddrinfo(first);
        return EAI_MEMORY;
      }
      entry->address = found[i];
      entry->address.ipv4.sin_port = htons(port);
      entry->info = (struct addrinfo){.ai_flags = flags,
                                      .ai_family = found[i].any.sa_family,
                                      .ai_socktype = kinds[kind].type,
                                      .ai_protocol = kinds[kind].protocol,
                                      .ai_addrlen = address_size(&found[i]),
                                      .ai_addr = &entry->address.any,
                                      .ai_canonname = named ? strcpy(entry->name, name) : NULL};
      *link = &entry->info;
      link = &entry->info.ai_next;
    }
  }
  *list = first;
  return 0;
}

void freeaddrinfo(struct addrinfo* list) {
  for (struct addrinfo* next; list != NULL; list = next) {
    next = list->ai_next;
    free(list);
  }
}

static int copy_text(char* buffer, socklen_t capacity, const char* text) {
  return strlcpy(buffer, text, capacity) < capacity ? 0 : EAI_OVERFLOW;
}

static int name_host(const SocketAddress* address, char* host, socklen_t capacity, int flags) {
  const bool is_ipv4 = address->any.sa_family == AF_INET;
  if (!(flags & NI_NUMERICHOST)) {
    if (is_ipv4 ? address->ipv4.sin_addr.s_addr == htonl(INADDR_LOOPBACK)
                : IN6_IS_ADDR_LOOPBACK(&address->ipv6.sin6_addr)) {
      return copy_text(host, capacity, "localhost");
    }
    const int error =
        REQUEST(name_of_address, ADDRESS(address), address_size(address), ADDRESS(host), capacity);
    if (error == 0 || error == ERANGE) return error ? EAI_OVERFLOW : 0;
  }
  if (flags & NI_NAMEREQD) return EAI_NONAME;
  char text[INET6_ADDRSTRLEN + sizeof "%4294967295"];
  inet_ntop(address->any.sa_family,
            is_ipv4 ? (const void*)&address->ipv4.sin_addr : &address->ipv6.sin6_addr, text,
            sizeof text);
  if (!is_ipv4 && address->ipv6.sin6_scope_id != 0) {
    sprintf(text + strlen(text), "%%%u", address->ipv6.sin6_scope_id);
  }
  return copy_text(host, capacity, text);
}

int getnameinfo(const struct sockaddr* restrict given, socklen_t size, char* restrict host,
                socklen_t host_capacity, char* restrict service, socklen_t service_capacity,
                int flags) {
  SocketAddress address = {0};
  memcpy(&address, given, size < sizeof address ? size : sizeof address);
  const int family = address.any.sa_family;
  if ((family != AF_INET && family != AF_INET6) || size < address_size(&address)) return EAI_FAMILY;
  if (host != NULL && host_capacity != 0) {
    const int error = name_host(&address, host, host_capacity, flags);
    if (error != 0) return error;
  }
  if (service == NULL || service_capacity == 0) return 0;
  const in_port_t port = address.ipv4.sin_port;
  const struct servent* known = flags & NI_NUMERICSERV ? NULL : getservbyport(port, NULL);
  char digits[sizeof "65535"];
  sprintf(digits, "%u", ntohs(port));
  return copy_text(service, service_capacity, known ? known->s_name : digits);
}

int* __h_errno_location(void) {
  static _Thread_local int value;
  return &value;
}

int gethostbyname2_r(const char* name, int family, struct hostent* host, char* buffer,
                     size_t capacity, struct hostent** result, int* host_error) {
  *result = NULL;
  SocketAddress found[max_addresses] = {0};
  int count = find_addresses(name, 0, 0, found);
  if (count > 0) count = select_family(found, count, family == AF_INET6 ? family : AF_INET, 0);
  if (count <= 0) {
    const bool unknown = count == 0 || count == EAI_NONAME;
    *host_error = unknown ? HOST_NOT_FOUND : count == EAI_AGAIN ? TRY_AGAIN : NO_RECOVERY;
    return unknown ? ENOENT : count == EAI_SYSTEM ? errno : count == EAI_AGAIN ? EAGAIN : EIO;
  }
  // The buffer takes the list of addresses, whose end is the empty list of aliases, then the
  // addresses, and then the name.
  const size_t size = family == AF_INET6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
  const size_t padding = -(uintptr_t)buffer % sizeof(char*);
  if (padding + (count + 1) * sizeof(char*) + count * size + strlen(name) >= capacity) {
    *host_error = NETDB_INTERNAL;
    return ERANGE;
  }
  char** list = (char**)(buffer + padding);
  char* next = (char*)(list + count + 1);
  for (int i = 0; i < count; ++i, next += size) {
    list[i] = memcpy(
        next, family == AF_INET6 ? (void*)&found[i].ipv6.sin6_addr : &found[i].ipv4.sin_addr, size);
  }
  list[count] = NULL;
  *host = (struct hostent){strcpy(next, name), list + count, found[0].any.sa_family, size, list};
  *result = host;
  return 0;
}
