// What compiled code and the program that runs it agree on, on a device and on the server. The C
// dialect puts this at the top of each source, where no system header is available.
//
// A unit is an ELF shared library whose entry address is that of its FerryUnit. Each instance loads
// a copy of its own, so all that belongs to the instance is data of the unit.
//
// A compiled function takes a place in its thread's trace, and then its parameters. The trace has a
// mark for each call in progress, and zeroes above them. A caller writes the callee's mark in the
// next place, and erases it afterwards. The trace ends at an inaccessible page, so a call that
// nests too deeply faults.
#ifndef FERRY_NATIVE_ABI_H
#define FERRY_NATIVE_ABI_H

typedef __UINT32_TYPE__ FerryU32;
typedef __UINT64_TYPE__ FerryU64;
typedef __INT64_TYPE__ FerryS64;
typedef __UINTPTR_TYPE__ FerryWord;

enum { FERRY_NATIVE_ABI = 3 };

/// One more than a function's index, or as below.
typedef volatile FerryU32 FerryMark;
/// The callee is the one that FerryContext's `table`, `element` and `type` select.
enum { FERRY_INDIRECT_MARK = 0x3fffffff };
/// Device only: added to the mark of a call that is not to be intercepted.
enum { FERRY_PASSED = 0x40000000 };

/// Where bounds are explicit, so many inaccessible bytes follow `memory_limit`.
enum { FERRY_MEMORY_MARGIN = 0x20000 };

/// What `serve` is asked for, with its arguments. The operands of an instruction come first.
enum FerryService {
  FERRY_NEED_TABLES,  ///< Server only. Returns only if this side owns the tables and the segments.
  FERRY_DEAD_END,     ///< Server only. Does not return: the call is about to fail or to exit.
  FERRY_CLEAR_FRAME,  ///< Device only. Sets the C stack pointer to its argument.
  FERRY_MEMORY_GROW,  ///< delta
  FERRY_MEMORY_INIT,  ///< to, from, count, segment
  FERRY_DATA_DROP,    ///< segment
  FERRY_TABLE_GET,    ///< element, table
  FERRY_TABLE_SET,    ///< element, value, table
  FERRY_TABLE_SIZE,   ///< table
  FERRY_TABLE_GROW,   ///< value, delta, table
  FERRY_TABLE_FILL,   ///< to, value, count, table
  FERRY_TABLE_COPY,   ///< to, from, count, table, source table
  FERRY_TABLE_INIT,   ///< to, from, count, table, segment
  FERRY_ELEM_DROP,    ///< segment
};

/// What belongs to one thread. Its address is that of any place in the trace, and `context_mask`.
typedef struct FerryContext {
  FerryU32 stack_pointer;
  FerryU32 stack_low;
  FerryU32 worker;  ///< What OpenMP's import of that name gives.
  /// Of a call with the indirect mark. The type is a canonical index.
  FerryU32 table;
  FerryU32 element;
  FerryU32 type;
  /// Device only: whether calls are intercepted, and whether they may pass an open gate.
  unsigned char intercepts;
  unsigned char uses_gates;
  /// Device only. Set when the thread must stop, for a signal does not stop it inside `memmove`.
  volatile unsigned char stopping;
} FerryContext;

/// A compiled function of any type.
typedef void FerryCode(void);

/// Calls `code`, whose mark is at `place`. Each argument and result takes two words.
typedef void FerryEntry(FerryCode* code, FerryMark* place, const FerryU64* arguments,
                        FerryU64* results);

/// An element of table 0. Without code, a call of it goes to FerryInstance's `call`.
typedef struct FerrySlot {
  FerryCode* code;
  FerryU32 type;  ///< A canonical index.
  FerryU32 mark;
} FerrySlot;

/// The layout of a CallGate.
typedef struct FerryGate {
  unsigned char shut;
  FerryU32 limit_count;
  struct {
    FerryU32 parameter;
    FerryS64 low;
    FerryS64 high;
  } limits[8];
  FerryU64 passed;
} FerryGate;

/// Where an intercepted function's calls go if they are let through.
typedef struct FerryBypass {
  FerryCode* code;
  FerryGate* gate;  ///< May be null.
} FerryBypass;

/// What belongs to the instance. It does not change.
typedef struct FerryInstance {
  unsigned char* memory;
  FerryWord memory_limit;  ///< The most bytes that the memory can have.
  FerryWord context_mask;
  const FerryU32* memory_pages;  ///< Another thread may raise it.
  FerryU64* const* globals;      ///< Each has two words. The C stack pointer's is not used.
  const FerrySlot* slots;
  const FerryBypass* bypasses;  ///< By function index.
  FerryU32 slot_count;
  FerryU32 clears_frames;
  /// A reference to function N is `first_reference + N * reference_step`.
  FerryU64 first_reference;
  FerryU64 reference_step;

  void (*trap)(int trap);  ///< Does not return.
  FerryU64 (*serve)(int service, const FerryU64* arguments);
  /// Makes the call whose mark is at `place`: of an import, of a function that has no code or is
  /// intercepted, or of an element that has no slot. Each argument and result takes two words.
  void (*call)(FerryMark* place, const FerryU64* arguments, FerryU64* results);
} FerryInstance;

/// How a region can observe its team.
enum FerryTeamUse {
  FERRY_TEAM_UNUSED,
  FERRY_TEAM_ASKED,          ///< It asks for a thread's number or the team's size.
  FERRY_TEAM_THREADPRIVATE,  ///< It uses a variable of which each thread has a copy.
  FERRY_TEAM_REPLICATED,     ///< Each thread runs code that has effects, or keeps its own state.
};

/// A function that a unit defines.
typedef struct FerryFunction {
  FerryU32 index;
  FerryU32 team_use;  ///< Server only: its FerryTeamUse, if it is the body of a region.
  FerryCode* code;
  FerryEntry* entry;
  /// Device only: while this is set, the function's calls go to its gate, and from there to `call`.
  /// Null for one that reaches no loop and no recursion, and so cannot be a candidate.
  unsigned char* intercepted;
} FerryFunction;

/// A function that a unit calls through a pointer. That starts as a stub, which leads to `call`.
typedef struct FerryLink {
  FerryCode* code;
  FerryU32 index;
} FerryLink;

typedef struct FerryUnit {
  FerryU32 abi;
  FerryU32 function_count;
  FerryU32 link_count;
  const FerryFunction* functions;
  FerryLink* links;
  FerryInstance* instance;  ///< The unit's copy, which its loader fills.
} FerryUnit;

#endif
