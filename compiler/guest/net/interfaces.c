// The device's network interfaces and their addresses.
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/guest/host.h"
#include "compiler/guest/net/address.h"

/// As in vm/wasi/net/name_calls.cpp.
typedef struct {
  char name[IF_NAMESIZE];
  unsigned index;
  unsigned flags;
  SocketAddress address, mask, broadcast;
} Interface;
_Static_assert(sizeof(Interface) == 108, "as the host has it");

/// Gives one block to free, or null. It has room for an array of `count + 1` items of `item_size`
/// bytes, and then the records.
static void* list_interfaces(size_t item_size, Interface** records, size_t* count) {
  for (size_t capacity = 16;; capacity = *count) {
    char* block = calloc(capacity + 1, item_size + sizeof(Interface));
    if (block == NULL) return NULL;
    *records = (Interface*)(block + (capacity + 1) * item_size);
    const int error = REQUEST(list_interfaces, ADDRESS(*records), capacity, ADDRESS(count));
    if (error == 0 && *count <= capacity) return block;
    free(block);
    if (posix_result(error) != 0) return NULL;
  }
}

static struct sockaddr* address_or_null(SocketAddress* address) {
  return address->any.sa_family == AF_UNSPEC ? NULL : &address->any;
}

int getifaddrs(struct ifaddrs** result) {
  Interface* records;
  size_t count;
  struct ifaddrs* list = list_interfaces(sizeof *list, &records, &count);
  if (list == NULL) return -1;
  // Many programs do not expect an entry without an address, so there is none.
  size_t used = 0;
  for (Interface* record = records; record < records + count; ++record) {
    if (record->address.any.sa_family == AF_UNSPEC) continue;
    if (used > 0) list[used - 1].ifa_next = &list[used];
    list[used++] = (struct ifaddrs){.ifa_name = record->name,
                                    .ifa_flags = record->flags,
                                    .ifa_addr = &record->address.any,
                                    .ifa_netmask = address_or_null(&record->mask),
                                    .ifa_broadaddr = address_or_null(&record->broadcast)};
  }
  if (used == 0) free(list);
  *result = used == 0 ? NULL : list;
  return 0;
}

void freeifaddrs(struct ifaddrs* list) { free(list); }

struct if_nameindex* if_nameindex(void) {
  Interface* records;
  size_t count;
  struct if_nameindex* list = list_interfaces(sizeof *list, &records, &count);
  if (list == NULL) return NULL;
  for (Interface* record = records; record < records + count; ++record) {
    struct if_nameindex* entry = list;
    while (entry->if_index != 0 && entry->if_index != record->index) ++entry;
    if (entry->if_index == 0 && record->index != 0) {
      *entry = (struct if_nameindex){record->index, record->name};
    }
  }
  return list;
}

void if_freenameindex(struct if_nameindex* list) { free(list); }

unsigned if_nametoindex(const char* name) {
  struct if_nameindex* list = if_nameindex();
  if (list == NULL) return 0;
  const struct if_nameindex* entry = list;
  while (entry->if_index != 0 && strcmp(entry->if_name, name) != 0) ++entry;
  const unsigned index = entry->if_index;
  free(list);
  if (index == 0) errno = ENODEV;
  return index;
}

char* if_indextoname(unsigned index, char* name) {
  struct if_nameindex* list = if_nameindex();
  if (list == NULL) return NULL;
  const struct if_nameindex* entry = list;
  while (entry->if_index != 0 && entry->if_index != index) ++entry;
  char* result = entry->if_index != 0 ? strcpy(name, entry->if_name) : NULL;
  free(list);
  if (result == NULL) errno = ENXIO;
  return result;
}
