// Wipes the stack of a thread that ends. It is ordinary memory, and may not be freed for a while.
#include <stddef.h>

void __ferry_wipe_stack(char* low) {
  __builtin_memset(low, 0, (size_t)((char*)__builtin_frame_address(0) - low));
}
