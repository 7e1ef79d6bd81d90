// What the C dialect defines ahead of the operators. It follows native_abi.h.
//
// In every generated function `c` is the FerryContext, `m` its memory, and `depth` the number of
// calls that may nest, its own included.
// clang-format off

typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;
typedef __INT8_TYPE__ s8;
typedef __INT16_TYPE__ s16;
typedef __INT32_TYPE__ s32;
typedef __INT64_TYPE__ s64;
typedef float f32;
typedef double f64;

// gcc finds dot products, minima and the like only in signed arithmetic, which -fwrapv makes exact.
// That flag would keep clang from vectorising interleaved accesses.
#ifndef __clang__
#define WRAPPING(a) (s32)a
#endif

#define VECTOR(T, lanes) typedef T T##x##lanes __attribute__((vector_size(16)))
VECTOR(u8, 16); VECTOR(u16, 8); VECTOR(u32, 4); VECTOR(u64, 2); VECTOR(f32, 4);
VECTOR(s8, 16); VECTOR(s16, 8); VECTOR(s32, 4); VECTOR(s64, 2); VECTOR(f64, 2);
typedef u64x2 vec128;
#define V128(low, high) ((vec128){low, high})
#define VIEW(T, vector) ((T)(vector))
#define SHUFFLE __builtin_shufflevector
#ifdef __clang__
#define PERMUTE __builtin_shufflevector
#else
#define PERMUTE __builtin_shuffle
#endif

#ifdef __x86_64__
#define VECTOR_REGISTER "+x"
#else
#define VECTOR_REGISTER "+w"
#endif
#define HIDE(a) ({ vec128 hidden = a; __asm__("" : VECTOR_REGISTER(hidden)); hidden; })

// A constant whose value only the assembler sees. It is read from memory, as any float constant is.
#define HIDDEN(T, bits) hidden_##T##_##bits
#define DEFINE_HIDDEN(T, bits)                                                            \
  __asm__(".pushsection .rodata; .balign 8; .globl hidden_" #T "_" #bits "; hidden_" #T \
          "_" #bits ": .quad " #bits "; .popsection; .hidden hidden_" #T "_" #bits);     \
  extern const T HIDDEN(T, bits) __attribute__((visibility("hidden")))

#define REINTERPRET(From, To, value) (((union { From from; To to; }){value}).to)
#define AS_U32(value) REINTERPRET(f32, u32, value)
#define AS_F32(value) REINTERPRET(u32, f32, value)
#define AS_U64(value) REINTERPRET(f64, u64, value)
#define AS_F64(value) REINTERPRET(u64, f64, value)
#define CLZ32 __builtin_clz
#define CLZ64 __builtin_clzll
#define CTZ32 __builtin_ctz
#define CTZ64 __builtin_ctzll
#define POPCOUNT32 __builtin_popcount
#define POPCOUNT64 __builtin_popcountll
#define MATH32(name) __builtin_##name##f
#define MATH64(name) __builtin_##name

// A T at any address.
#define UNALIGNED(T) typedef T any_##T __attribute__((aligned(1), may_alias))
UNALIGNED(u8); UNALIGNED(u16); UNALIGNED(u32); UNALIGNED(u64);
UNALIGNED(f32); UNALIGNED(f64); UNALIGNED(vec128);
#define AT(T, pointer) (*(any_##T*)(pointer))
#define KEPT_AT(T, pointer) (*(volatile any_##T*)(pointer))
// Where a tuned loop's addresses start. By way of an integer each counts as an array of its own:
// within one array, clang cannot check at run time for overlap between different strides.
#define STREAM(first) ((u8*)((u64)m + first))

#define EXPORTED __attribute__((visibility("default")))
#define STOPS __attribute__((noreturn, cold, noinline, unused)) static void
EXPORTED const int ferry_abi = FERRY_NATIVE_ABI;

STOPS raise_trap(FerryContext* c, int trap) {
  c->trap(c, trap);
  __builtin_trap();
}
#define TRAP_IF(condition, trap) do { if (condition) raise_trap(c, trap); } while (0)

STOPS give_up(FerryContext* c, int service, u64 first, u64 second) {
  c->serve(c, service, (u64[]){first, second});
  __builtin_trap();
}
#define SERVE(service, ...) c->serve(c, FERRY_##service, (u64[]){__VA_ARGS__})
#define OPENMP(import, ...) c->openmp(c, depth, import, (u64[]){__VA_ARGS__})

// A function that calls gives up one level early, so that one that does not needs no check.
#define CHECK_DEPTH TRAP_IF(depth < 2, TRAP_CALL_DEPTH)

#define SET_STACK_POINTER(value) \
  TRAP_IF(value < c->stack_low || value > c->stack_high, TRAP_C_STACK); c->stack_pointer = value

#define MEMORY_SIZE __atomic_load_n(c->memory_size, __ATOMIC_RELAXED)
#define CHECK_RANGE(first, count) TRAP_IF((u64)first + count > MEMORY_SIZE, TRAP_OUT_OF_BOUNDS)
#define MEMORY_FILL(to, value, count) \
  CHECK_RANGE(to, count); __builtin_memset(m + to, value ^ HIDDEN(u32, 0x0), count)
#define MEMORY_COPY(to, from, count) \
  CHECK_RANGE((to > from ? to : from), count); __builtin_memmove(m + to, m + from, count)

// In a loop, this keeps the compiler from spending time on vectorising or unrolling it.
#define SELDOM __asm__ volatile("")
#ifdef __clang__
#define UNOPTIMISED __attribute__((optnone, noinline))
#else
#define UNOPTIMISED __attribute__((optimize("O0"), noinline))
#endif
#define UNLIKELY(condition) __builtin_expect(condition, 0)
