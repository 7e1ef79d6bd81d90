// What a loop's generated functions stand on. kernel_program.cpp defines the sizes and the STOP_
// numbers before it. The operators, sign_operators.cl, the functions and kernels.cl follow it.
//
// 1. The program's memory is one buffer, in which the offset is the guest address. Only some pages
//    are valid, and `pages` gives for each the end of its readable and of its writable run, or 0.
//    The longest run of either kind is its window, which takes no look-up and never has page 0.
// 2. A work-item's C stack is a private array, which has the addresses from OWN_BASE on.
// 3. Every access is checked, alone or with its stream. A work-item that fails a check, or meets
//    anything else that it cannot do, notes why in `stop` and returns false from every
//    function. No variable has an inner scope, which would slow the checks that pass.
// clang-format off

#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

// The same bytes are read and written as any of these.
#define TYPE(name, type) typedef type name; typedef type __attribute__((may_alias)) any_##name;
TYPE(u8, uchar) TYPE(u16, ushort) TYPE(u32, uint) TYPE(u64, ulong) TYPE(f32, float)
TYPE(s8, char) TYPE(s16, short) TYPE(s32, int) TYPE(s64, long)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
TYPE(f64, double)
#endif

#define AS_U32 as_uint
#define AS_F32 as_float
#define AS_U64 as_ulong
#define AS_F64 as_double
#define CLZ32 clz
#define CLZ64 clz
#define CTZ32(a) (31 - clz(a & -a))
#define CTZ64(a) (63 - clz(a & -a))
#define POPCOUNT32 popcount
#define POPCOUNT64 popcount
#define MATH32(name) name
#define MATH64(name) name

#define FROM_BITS_u8 (u8)
#define FROM_BITS_u16 (u16)
#define FROM_BITS_u32 (u32)
#define FROM_BITS_u64
#define FROM_BITS_f32(bits) as_float((u32)(bits))
#define FROM_BITS_f64 as_double
#define TO_BITS_u16
#define TO_BITS_u32
#define TO_BITS_u64
#define TO_BITS_f32 as_uint
#define TO_BITS_f64 as_ulong

#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PAGE_BITS 12
#define PAGE_SIZE (1u << PAGE_BITS)

typedef struct { u64 words[CONTEXT_BYTES / 8]; } Context;

typedef struct {
  global u8* memory;
  global const u32* pages;
  u32 page_count;
  u32 window_start[2];  // For reading and for writing.
  u32 window_size[2];
  Context context;
  u8* own;
  u32 own_size;
  u32 stack_pointer;
  u32 stop;
  // What it lacked, if it stopped for that.
  u32 wanted_start;
  u32 wanted_size;
} Item;

#define STOP_READING 1
#define STOP_WRITING 2
#define STOP(why) do { item->stop = why; return false; } while (0)
#define STOP_IF(condition, why) do { if (UNLIKELY(condition)) STOP(why); } while (0)
#define TRAP_IF(condition, trap) STOP_IF(condition, STOP_TRAP)
#define CALL(call) do { if (UNLIKELY(!call)) return false; } while (0)
#define WANT(write, start, size) \
  do { item->wanted_start = start; item->wanted_size = size; STOP(STOP_READING + write); } while (0)

// The first line of every generated function.
#define SCRATCH u32 at, piece; u64 bits

// See HIDDEN in operators.h. No memory has so many pages.
#define UNKNOWN_ZERO (item->page_count >> 31)
#define MEMORY_SIZE (item->page_count >> (16 - PAGE_BITS))
#define CONTEXT(T, offset) FROM_BITS_##T(item->context.words[offset / 8] >> offset % 8 * 8)
#define SET_STACK_POINTER(value) \
  STOP_IF(value - OWN_BASE > item->own_size, STOP_STACK); item->stack_pointer = value

// The translator says of each address whether it is shared, own, or may be either.
#define SHARED 0
#define OWN 1
#define IS_OWN(space, at) (space == OWN || (space != SHARED && (at) >= OWN_BASE))
#define OWN_AT(T, at) (*(any_##T*)(item->own + ((u64)(at) - OWN_BASE)))
#define SHARED_AT(T, at) (*(global any_##T*)(item->memory + (at)))

// Rotating a misaligned distance makes it huge, so one comparison tests alignment and bounds.
#define OUTSIDE(T, distance, size) \
  (rotate((u32)(distance), 32u - popcount((u32)sizeof(T) - 1)) >= (u32)(size) / (u32)sizeof(T))

// `at` is the address plus `offset`, and has wrapped around if it is less than that.
#define CHECK_OWN(T, at) STOP_IF(OUTSIDE(T, at - OWN_BASE, item->own_size), STOP_STACK)
#define CHECK_SHARED(T, write, at, offset)                                             \
  if (UNLIKELY(OUTSIDE(T, at - item->window_start[write], item->window_size[write]) || \
               (offset > PAGE_SIZE && at < offset))) {                                 \
    STOP_IF(at % sizeof(T) != 0, STOP_UNALIGNED);                                      \
    TRAP_IF(at < offset || at >> PAGE_BITS >= item->page_count, 0);                    \
    if (item->pages[2 * (at >> PAGE_BITS) + write] == 0) WANT(write, at, sizeof(T));   \
  }

#define LOAD(space, T, address, offset, target) do {               \
    at = address + offset;                                         \
    if (IS_OWN(space, at)) { CHECK_OWN(T, at); target = OWN_AT(T, at); } \
    else { CHECK_SHARED(T, 0, at, offset) target = SHARED_AT(T, at); }   \
  } while (0)
#define STORE(space, T, address, offset, value) do {               \
    at = address + offset;                                         \
    if (IS_OWN(space, at)) { CHECK_OWN(T, at); OWN_AT(T, at) = (T)(value); } \
    else { CHECK_SHARED(T, 1, at, offset) SHARED_AT(T, at) = (T)(value); }   \
  } while (0)

#define LOAD_CHECKED(space, T, address, offset, target) \
  target = IS_OWN(space, address) ? OWN_AT(T, address + offset) : SHARED_AT(T, address + offset)
#define STORE_CHECKED(space, T, address, offset, value) do {           \
    if (IS_OWN(space, address)) OWN_AT(T, address + offset) = (T)(value); \
    else SHARED_AT(T, address + offset) = (T)(value);                  \
  } while (0)

#define IN_WINDOW(write, start, end) \
  ((start >= item->window_start[write]) & (end <= item->window_start[write] + item->window_size[write]))
#define ON_STACK(start, end) ((start >= OWN_BASE) & (end <= (s64)OWN_BASE + item->own_size))

// The range starts at zero or above.
INLINE bool check_range(Item* item, int space, int write, s64 start, s64 end) {
  if (IS_OWN(space, start)) {
    STOP_IF(!ON_STACK(start, end), STOP_STACK);
  } else if (UNLIKELY(!IN_WINDOW(write, start, end))) {
    TRAP_IF(end > (s64)item->page_count << PAGE_BITS, 0);
    if (start < end && item->pages[2 * (start >> PAGE_BITS) + write] << PAGE_BITS < end) {
      WANT(write, (u32)start, (u32)(end - start));
    }
  }
  return true;
}

// For `count` steps of `stride` from `base`, the bytes from `low` up to `high` past each step. The
// byte `aligned` past each step must have that `alignment`.
INLINE bool check_stream(Item* item, int space, int write, u32 irregular, u64 count, u32 base,
                         u32 stride, u32 low, u32 high, u32 aligned, u32 alignment) {
  const s64 travel = (s64)(s32)(count - 1) * (s32)stride;
  const s64 lowest = base + ((s32)stride < 0 ? travel : 0);
  const s64 start = lowest + low, end = base + ((s32)stride < 0 ? 0 : travel) + high;
  const bool is_regular = !irregular & (count <= INT_MAX);
  const bool is_aligned = (((base + aligned) | stride) & (alignment - 1)) == 0;
  const bool is_near = space == OWN ? ON_STACK(start, end) : IN_WINDOW(write, start, end);
  if (LIKELY(is_regular & is_aligned & is_near & (lowest >= 0))) return true;

  STOP_IF(!is_regular, STOP_IRREGULAR);
  if (count == 0) return true;
  STOP_IF(!is_aligned, STOP_UNALIGNED);
  TRAP_IF(lowest < 0, 0);
  return check_range(item, space, write, start, end);
}
#define CHECK_STREAM(space, write, irregular, count, base, stride, low, high, aligned, alignment) \
  CALL(check_stream(item, space, write, irregular, count, base, stride, low, high, aligned, alignment))

#define COPY_AS(T)                                               \
  for (u32 done = 0; done < size; done += sizeof(T)) {           \
    const u32 step = to > from ? size - sizeof(T) - done : done; \
    T value;                                                     \
    LOAD_CHECKED(from_space, T, from, step, value);              \
    STORE_CHECKED(to_space, T, to, step, value);                 \
  }
#define FILL_AS(T, value) \
  for (u32 done = 0; done < size; done += sizeof(T)) STORE_CHECKED(space, T, to, done, value)

INLINE bool copy_bytes(Item* item, int to_space, int from_space, u32 to, u32 from, u32 size) {
  CALL(check_range(item, from_space, 0, from, (s64)from + size));
  CALL(check_range(item, to_space, 1, to, (s64)to + size));
  if ((to | from | size) % 4 == 0) { COPY_AS(u32) } else { COPY_AS(u8) }
  return true;
}

INLINE bool fill_bytes(Item* item, int space, u32 to, u32 byte, u32 size) {
  CALL(check_range(item, space, 1, to, (s64)to + size));
  if ((to | size) % 4 == 0) { FILL_AS(u32, (u8)byte * 0x01010101u); } else { FILL_AS(u8, byte); }
  return true;
}

// The OpenMP imports of these names, on integers of so many bits.
#define DO_atomic_load32(pointer, value) *pointer
#define DO_atomic_load64(pointer, value) *pointer
#define DO_atomic_add32 atomic_add
#define DO_atomic_add64 atom_add
#define DO_atomic_exchange32 atomic_xchg
#define DO_atomic_exchange64 atom_xchg
#define WRITES_atomic_load 0
#define WRITES_atomic_add 1
#define WRITES_atomic_exchange 1
#define ATOMIC(name, bits, result, at, value) do {                                        \
    STOP_IF(at >= OWN_BASE, STOP_STACK);                                                  \
    CHECK_SHARED(u##bits, WRITES_##name, at, 0u)                                          \
    result = DO_##name##bits((volatile global u##bits*)(item->memory + at), (u##bits)value); \
  } while (0)
