// A guest that only passes calls on to WASI.
#include "tests/vm/wasi/wasi_guest.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tests/support/tools.hpp"

namespace ferry::test {
namespace {

/// Every function of preview 1, with `i` for each i32 parameter and `I` for each i64.
constexpr std::pair<std::string_view, std::string_view> functions[] = {
    // clang-format off
    {"args_get", "ii"}, {"args_sizes_get", "ii"}, {"environ_get", "ii"},
    {"environ_sizes_get", "ii"}, {"clock_res_get", "ii"}, {"clock_time_get", "iIi"},
    {"fd_advise", "iIIi"}, {"fd_allocate", "iII"}, {"fd_close", "i"}, {"fd_datasync", "i"},
    {"fd_fdstat_get", "ii"}, {"fd_fdstat_set_flags", "ii"}, {"fd_fdstat_set_rights", "iII"},
    {"fd_filestat_get", "ii"}, {"fd_filestat_set_size", "iI"}, {"fd_filestat_set_times", "iIIi"},
    {"fd_pread", "iiiIi"}, {"fd_prestat_get", "ii"}, {"fd_prestat_dir_name", "iii"},
    {"fd_pwrite", "iiiIi"}, {"fd_read", "iiii"}, {"fd_readdir", "iiiIi"}, {"fd_renumber", "ii"},
    {"fd_seek", "iIii"}, {"fd_sync", "i"}, {"fd_tell", "ii"}, {"fd_write", "iiii"},
    {"path_create_directory", "iii"}, {"path_filestat_get", "iiiii"},
    {"path_filestat_set_times", "iiiiIIi"}, {"path_link", "iiiiiii"}, {"path_open", "iiiiiIIii"},
    {"path_readlink", "iiiiii"}, {"path_remove_directory", "iii"}, {"path_rename", "iiiiii"},
    {"path_symlink", "iiiii"}, {"path_unlink_file", "iii"}, {"poll_oneoff", "iiii"},
    {"proc_exit", "i"}, {"proc_raise", "i"}, {"sched_yield", ""}, {"random_get", "ii"},
    {"sock_accept", "iii"}, {"sock_recv", "iiiiii"}, {"sock_send", "iiiii"},
    {"sock_shutdown", "ii"},
    // clang-format on
};

const Bytecode& forwarder() {
  static const Bytecode bytecode = [] {
    std::string text;
    for (const auto& [name, letters] : functions) {
      std::string parameters;
      for (const char letter : letters) parameters += letter == 'i' ? " i32" : " i64";
      text += fmt::format(
          R"((func (export "{0}") (import "wasi_snapshot_preview1" "{0}") (param{1}) {2}))", name,
          parameters, name == "proc_exit" ? "" : "(result i32)");
    }
    return Bytecode(assemble(text + "(memory 32)"));
  }();
  return bytecode;
}

ProgramOptions with_wasi(const WasiOptions& wasi) {
  ProgramOptions options;
  options.wasi = wasi;
  return options;
}

}  // namespace

WasiGuest::WasiGuest(const WasiOptions& options) : program(forwarder(), {}, with_wasi(options)) {}

uint32_t WasiGuest::put(std::string_view bytes) {
  std::ranges::copy(bytes, program.writable_bytes(free_, bytes.size()).begin());
  return std::exchange(free_, free_ + bytes.size());
}

uint32_t WasiGuest::write(uint32_t fd, std::string_view bytes) {
  return (*this)("fd_write", fd, buffer(bytes), 1, out);
}

std::string WasiGuest::read(uint32_t fd) {
  const uint32_t error = (*this)("fd_read", fd, buffer(2 * out, out), 1, out);
  return error ? fmt::format("error {}", error) : std::string(program.string(2 * out, get()));
}

uint32_t WasiGuest::call(std::string_view function, const std::vector<Value>& arguments) {
  const FunctionType& type = *forwarder().function_type(function);
  Value result;
  program.invoke(function, {type.parameters, type.results}, arguments,
                 {&result, type.results.size()});
  return result.as<uint32_t>();
}

}  // namespace ferry::test
