// The locks around the lists of private memory. In a serial program they do nothing.
#pragma once

#include <stdbool.h>

/// A thread may take a lock that it holds already, because the functions call one another.
typedef enum { heap, streams, library_lock_count } LibraryLock;

/// False if this thread had the lock already.
bool __ferry_lock_library(LibraryLock lock);
void __ferry_unlock_library(LibraryLock lock, bool acquired);
