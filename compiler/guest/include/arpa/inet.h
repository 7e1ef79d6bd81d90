/* Adds the conversions of IPv4 addresses that wasi-libc leaves out. */
#ifndef _FERRY_ARPA_INET_H
#define _FERRY_ARPA_INET_H

#include_next <arpa/inet.h>

#ifdef __cplusplus
extern "C" {
#endif

in_addr_t inet_addr(const char*);
char* inet_ntoa(struct in_addr);

#ifdef __cplusplus
}
#endif

#endif
