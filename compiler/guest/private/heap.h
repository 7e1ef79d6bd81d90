// Private memory for the guest runtime's own use.
#pragma once

#include <stddef.h>

/// Private bytes that share no page with others, or null if memory is short.
void* __ferry_allocate_private(size_t size);
/// Wipes and frees what `__ferry_allocate_private` gave, unless that is null.
void __ferry_free_private(void* bytes);
