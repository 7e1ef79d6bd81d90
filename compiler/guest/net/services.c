// The names of well-known ports. A program cannot read the device's /etc/services.
#include <netdb.h>
#include <stdbool.h>
#include <string.h>

// clang-format off
static const struct {
  char name[12];
  uint16_t port;
} services[] = {
    {"echo", 7}, {"discard", 9}, {"daytime", 13}, {"ftp", 21}, {"ssh", 22}, {"telnet", 23},
    {"smtp", 25}, {"time", 37}, {"domain", 53}, {"bootps", 67}, {"bootpc", 68}, {"tftp", 69},
    {"http", 80}, {"www", 80}, {"pop3", 110}, {"ntp", 123}, {"imap", 143}, {"snmp", 161},
    {"snmp-trap", 162}, {"ldap", 389}, {"https", 443}, {"submissions", 465}, {"syslog", 514},
    {"rtsp", 554}, {"submission", 587}, {"imaps", 993}, {"pop3s", 995}, {"mqtt", 1883},
    {"gpsd", 2947}, {"mysql", 3306}, {"sip", 5060}, {"mdns", 5353}, {"postgresql", 5432},
    {"amqp", 5672}, {"coap", 5683}, {"coaps", 5684}, {"redis", 6379}, {"http-alt", 8080},
    {"secure-mqtt", 8883},
};
// clang-format on

/// By `name` if there is one, and otherwise by `port`.
static struct servent* find_service(const char* name, int port, const char* protocol) {
  static _Thread_local struct servent entry;
  static char* no_aliases[1];
  const bool is_udp = protocol && strcmp(protocol, "udp") == 0;
  if (protocol && !is_udp && strcmp(protocol, "tcp") != 0) return NULL;
  for (size_t i = 0; i < sizeof services / sizeof *services; ++i) {
    if (name ? strcmp(name, services[i].name) != 0 : port != htons(services[i].port)) continue;
    entry = (struct servent){(char*)services[i].name, no_aliases, htons(services[i].port),
                             is_udp ? "udp" : "tcp"};
    return &entry;
  }
  return NULL;
}

struct servent* getservbyname(const char* name, const char* protocol) {
  return find_service(name, 0, protocol);
}

struct servent* getservbyport(int port, const char* protocol) {
  return find_service(NULL, port, protocol);
}

// There is no file to keep open.
void setservent(int stay_open) { (void)stay_open; }
void endservent(void) {}
