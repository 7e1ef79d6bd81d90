// The imports that `ferry cc` lowers OpenMP to, and that device and server both implement.
//
// A parallel region becomes a launcher, a function named `function:line`. Its parameters are the
// captured variables: by value where the region only reads a scalar, else by address. It copies
// them into a context in its own frame and makes one call of `parallel` or `parallel_for`, in which
// the table indices are constants. Those two and `task_spawn` are the only imports that are given
// guest functions.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace ferry::omp {

inline constexpr std::string_view import_module = "ferry.omp.v1";

/// No team is larger. A module has this many copies of each threadprivate variable.
inline constexpr uint32_t max_team_size = 64;

/// The `threads` of a region is a team size, or zero to leave it to the runtime. With this bit it
/// is only an upper bound on the runtime's choice, such as OMP_THREAD_LIMIT.
inline constexpr uint32_t at_most = 1U << 31;

/// Whether `threads` leaves the runtime a choice.
constexpr bool is_open(uint64_t threads) { return threads == 0 || (threads & at_most) != 0; }

/// What a runtime whose default is `size` makes of such `threads`.
constexpr uint32_t limited(uint64_t threads, uint32_t size) {
  const uint32_t bound = static_cast<uint32_t>(threads) & ~at_most;
  return threads != 0 && bound < size ? (bound != 0 ? bound : 1) : size;
}

/// The body of a `parallel` has this in its name if the compiler has shown that running it once
/// more, on a thread that gets no share of the work, would change nothing.
inline constexpr std::string_view any_team_mark = "region for any team";

/// The names of the guest runtime's functions start with this. They ask which thread they are on
/// only to share work and guard data, and tell the program nothing of it.
inline constexpr std::string_view runtime_prefix = "__ferry_";

enum class Import : uint8_t {
#define FERRY_OMP_IMPORT(name, parameters, result) name,
#include "common/wasm/openmp_imports.def"
#undef FERRY_OMP_IMPORT
};

/// Types are spelled one letter each: `i` for i32 and `I` for i64.
struct ImportInfo {
  Import id;
  std::string_view name;
  std::string_view parameters;
  std::string_view result;
};

inline constexpr std::array imports = {
#define FERRY_OMP_IMPORT(name, parameters, result) \
  ImportInfo{Import::name, #name, parameters, result},
#include "common/wasm/openmp_imports.def"
#undef FERRY_OMP_IMPORT
};

inline constexpr size_t max_parameters = 11;

constexpr const ImportInfo& info(Import import) { return imports[static_cast<size_t>(import)]; }

/// The caller still has to check the import's type against `info`.
constexpr std::optional<Import> find_import(std::string_view module, std::string_view name) {
  if (module != import_module) return std::nullopt;
  for (const ImportInfo& import : imports) {
    if (import.name == name) return import.id;
  }
  return std::nullopt;
}

/// Numbered as omp_sched_t.
enum class Schedule : uint32_t { fixed = 1, dynamic = 2, guided = 3 };

/// The arguments of `parallel_for`, in order.
///
/// Any set of ranges that covers [0, count) once may be run, in any order and at once. With
/// reductions, each thread of execution needs a partial of its own: `partial_size` bytes, aligned
/// to 16, that `init` prepares and any number of `body` calls add to. Each partial is then merged
/// into `result`, which the launcher has prepared, directly or by way of other partials. None of
/// the three functions keeps a partial's address or writes to the context.
struct Loop {
  uint32_t body = 0;     ///< Table index of (i32 context, i64 first, i64 end, i32 partial) -> ().
  uint32_t context = 0;  ///< Address of the captured variables.
  uint64_t count = 0;
  uint32_t init = 0;          ///< Table index of (i32 context, i32 partial) -> ().
  uint32_t merge = 0;         ///< Table index of (i32 into, i32 from) -> ().
  uint32_t result = 0;        ///< Address of a partial.
  uint32_t partial_size = 0;  ///< Zero, like the three fields above, without reductions.
  Schedule schedule = Schedule::fixed;
  uint64_t chunk = 0;  ///< Zero for the schedule's default.
  uint32_t threads = 0;
  uint32_t context_size = 0;
};

constexpr Loop decode_loop(const uint64_t* arguments) {
  const auto word = [&](int index) { return static_cast<uint32_t>(arguments[index]); };
  return {word(0), word(1),           arguments[2], word(3), word(4), word(5),
          word(6), Schedule{word(7)}, arguments[8], word(9), word(10)};
}

/// Bits of the `flags` of `task_reserve`.
inline constexpr uint32_t final_task = 2;
inline constexpr uint32_t undeferred_task = 4;

/// To anything else, `query` answers zero.
enum class Query : uint32_t {
#include "common/wasm/openmp_queries.def"
};

}  // namespace ferry::omp
