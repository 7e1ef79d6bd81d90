// What compiled code and the Runner agree on. The Runner includes this, and the C dialect puts it
// at the top of each source, where no system header is available.
#ifndef FERRY_NATIVE_ABI_H
#define FERRY_NATIVE_ABI_H

typedef __UINT32_TYPE__ FerryU32;
typedef __UINT64_TYPE__ FerryU64;

/// A library exports `ferry_abi`, an int that holds this.
enum { FERRY_NATIVE_ABI = 2 };

/// What `serve` is asked for, with its arguments. The operands of an instruction come first.
enum FerryService {
  FERRY_HOST_CALL,    ///< function. Does not return.
  FERRY_NEED_TABLES,  ///< Returns only if this side owns the tables and the segments.
  FERRY_BAD_CALL,     ///< element, table. Traps as call_indirect does.
  FERRY_MEMORY_GROW,  ///< delta
  FERRY_MEMORY_INIT,  ///< to, from, count, segment
  FERRY_DATA_DROP,    ///< segment
  FERRY_CALLEE,       ///< element, table. As table.get, but with the trap of call_indirect.
  FERRY_TABLE_GET,    ///< element, table
  FERRY_TABLE_SET,    ///< element, value, table
  FERRY_TABLE_SIZE,   ///< table
  FERRY_TABLE_GROW,   ///< value, delta, table
  FERRY_TABLE_FILL,   ///< to, value, count, table
  FERRY_TABLE_COPY,   ///< to, from, count, table, source table
  FERRY_TABLE_INIT,   ///< to, from, count, table, segment
  FERRY_ELEM_DROP,    ///< segment
  FERRY_DEAD_END,     ///< Does not return: the call is about to fail or to end the program.
  FERRY_LEFT_OUT,     ///< Does not return: the callee was not compiled.
};

/// One thread's view of the instance.
typedef struct FerryContext {
  unsigned char* memory;
  const FerryU64* memory_size;  ///< In bytes. Another thread may raise it.
  FerryU64* globals;            ///< Two words each. The C stack pointer's are not used.
  FerryU32 stack_pointer;
  FerryU32 stack_low;
  FerryU32 stack_high;
  FerryU32 worker;
  void (*trap)(struct FerryContext*, int trap);  ///< Does not return.
  FerryU64 (*serve)(struct FerryContext*, int service, const FerryU64* arguments);
  FerryU64 (*openmp)(struct FerryContext*, FerryU32 depth, int import, const FerryU64* arguments);
} FerryContext;

/// `depth` is how many calls may nest, this one included, and is at least one.
typedef void FerryEntry(FerryContext*, FerryU32 depth, const FerryU64* arguments,
                        FerryU64* results);

/// The library's `ferry_function`: the entry of a function that it was compiled for, or null. Each
/// argument and result takes two words.
typedef FerryEntry* FerryFindFunction(FerryU32 function);

/// The library's `ferry_callback`: the entry of an element of table 0 that the library may give to
/// the OpenMP runtime with that omp::Signature, or null. Each argument takes one word.
typedef FerryEntry* FerryFindCallback(FerryU32 element, FerryU32 signature);

/// How a region can observe its team.
enum FerryTeamUse {
  FERRY_TEAM_UNUSED,
  FERRY_TEAM_ASKED,          ///< It asks for a thread's number or the team's size.
  FERRY_TEAM_THREADPRIVATE,  ///< It uses a variable of which each thread has a copy.
  FERRY_TEAM_REPLICATED,     ///< Each thread runs code that has effects, or keeps its own state.
};

/// The library's `ferry_team_use`: the FerryTeamUse of such an element.
typedef int FerryFindTeamUse(FerryU32 element);

#endif
