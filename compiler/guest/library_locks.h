// The locks around the C library's state. Without a parallel region they do nothing.
#pragma once

#include <stdbool.h>

/// A worker may take a lock that it holds already, because the library's functions call one
/// another.
typedef enum { heap, streams, statics, library_lock_count } LibraryLock;

/// False if this worker had the lock already.
bool __ferry_lock_library(LibraryLock lock);
void __ferry_unlock_library(LibraryLock lock, bool acquired);
