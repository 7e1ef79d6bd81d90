/* Optional hints to Ferry. No program needs any of them. See docs/compiling.md. */
#ifndef FERRY_H
#define FERRY_H

#include <stddef.h>

#define FERRY_H_VERSION 1

/* Before a function: it always runs on the device, and so does whatever calls it. */
#define FERRY_PIN_TO_DEVICE __attribute__((annotate("ferry.pinned"), noinline))

/* Before a function: offload it whenever a server is there, even if no time is gained. */
#define FERRY_PREFER_SERVER __attribute__((annotate("ferry.prefers_server"), noinline))

/* Before a global or static variable that has no initial value and holds no pointer to data: it
   never leaves the device. Any other use is a compile error. */
#define FERRY_PRIVATE __attribute__((annotate("ferry.private")))

/* Before a declaration: the function is provided by the embedding program or by a plugin. */
#define FERRY_IMPORT(module, name) __attribute__((import_module(module), import_name(name)))

/* Before a function: `ferry run --invoke` and the embedding program can call it by this name. */
#define FERRY_EXPORT(name) __attribute__((export_name(name)))

#ifdef __cplusplus
extern "C" {
#endif

/* These bytes never leave the device, until their block is freed, which wipes them. Call it before
   filling them. */
FERRY_IMPORT("ferry.v1", "keep_private") void ferry_keep_private(const void* address, size_t size);

#ifdef __cplusplus
}
#endif

#endif
