// The C embedding API, over the C++ one, and the loading of plugins that are written against it.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "common/base/error.hpp"
#include "vm/api/c_handles.hpp"
#include "vm/api/type_text.hpp"
#include "vm/interpreter/shape.hpp"

namespace ferry {
namespace {

/// Takes over an error that C code returned.
void throw_if_set(ferry_error* error) {
  if (const std::unique_ptr<ferry_error> owned{error}) throw owned->trapped;
}

ferry_value to_c(ValueType type, Value value = {}) {
  ferry_value result = {static_cast<ferry_type>(type), {}};
  std::memcpy(&result.as, &value, sizeof value);
  return result;
}

Value from_c(ValueType type, const ferry_value& value) {
  std::array<uint64_t, 2> words = {};
  std::memcpy(words.data(), &value.as, interpreter::size_of(type));
  return {words[0], words[1]};
}

template <typename Callee>
void call(Guest& guest, Callee callee, std::span<const ferry_value> arguments,
          std::span<ferry_value> results) {
  std::vector<ValueType> types;
  std::vector<Value> values;
  for (const ferry_value& argument : arguments) {
    types.push_back(static_cast<ValueType>(argument.type));
    values.push_back(from_c(types.back(), argument));
  }
  for (const ferry_value& result : results) types.push_back(static_cast<ValueType>(result.type));
  values.resize(types.size());

  const size_t count = arguments.size();
  guest.invoke(callee, {std::span(types).first(count), std::span(types).subspan(count)},
               std::span(values).first(count), std::span(values).subspan(count));
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = to_c(types[count + i], values[count + i]);
}

Imports::Callback to_callback(FunctionType type, ferry_host_function function,
                              std::shared_ptr<void> data) {
  return [type = std::move(type), function, data = std::move(data)](
             Guest& guest, std::span<const Value> arguments, std::span<Value> results) {
    std::vector<ferry_value> values;
    values.reserve(arguments.size() + results.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      values.push_back(to_c(type.parameters[i], arguments[i]));
    }
    for (const ValueType result : type.results) values.push_back(to_c(result));

    ferry_guest handle{guest};
    ferry_value* returned = values.data() + arguments.size();
    throw_if_set(function(data.get(), &handle, values.data(), returned));
    for (size_t i = 0; i < results.size(); ++i) results[i] = from_c(type.results[i], returned[i]);
  };
}

}  // namespace

void Imports::load_plugin(const std::filesystem::path& path) {
  // A bare name means the file here, not one on the library path. The library is never closed,
  // since programs keep its functions.
  void* library = ::dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail("cannot load the plugin {}", ::dlerror());
  const auto entry =
      reinterpret_cast<decltype(&ferry_plugin_v1)>(::dlsym(library, "ferry_plugin_v1"));
  if (entry == nullptr) {
    fail("{} is not a plugin: it defines no ferry_plugin_v1; see docs/embedding.md", path.native());
  }
  ferry_imports lent{{}, *this};
  if (const std::unique_ptr<ferry_error> error{entry(&lent)}) {
    fail("{}: {}", path.native(), error->trapped.what());
  }
}

}  // namespace ferry

using ferry::Trap;
using ferry::api::guarded;

uint32_t ferry_api_version() { return FERRY_API_VERSION; }

ferry_error* ferry_error_new(const char* message) { return new ferry_error({Trap::none, message}); }

ferry_error_kind ferry_error_get_kind(const ferry_error* error) {
  switch (error->trapped.cause) {
    case Trap::none:
      return FERRY_FAILED;
    case Trap::exit:
      return FERRY_EXITED;
    case Trap::interrupted:
      return error->trapped.limit == ferry::Limit::time ? FERRY_TIMED_OUT : FERRY_STOPPED;
    default:
      return FERRY_TRAPPED;
  }
}

const char* ferry_error_message(const ferry_error* error) { return error->trapped.what(); }
const char* ferry_error_backtrace(const ferry_error* error) { return error->backtrace.c_str(); }
int ferry_error_exit_status(const ferry_error* error) { return error->trapped.exit_status; }
void ferry_error_free(ferry_error* error) { delete error; }

ferry_error* ferry_bytecode_load(const void* bytes, size_t size, ferry_bytecode** bytecode) {
  const auto* first = static_cast<const uint8_t*>(bytes);
  return guarded([&] { *bytecode = new ferry_bytecode{ferry::Bytecode({first, first + size})}; });
}

ferry_error* ferry_bytecode_load_file(const char* path, ferry_bytecode** bytecode) {
  return guarded([&] { *bytecode = new ferry_bytecode{ferry::Bytecode::from_file(path)}; });
}

void ferry_bytecode_free(ferry_bytecode* bytecode) { delete bytecode; }

ferry_imports* ferry_imports_new() { return new ferry_imports; }

ferry_error* ferry_imports_define(ferry_imports* imports, const char* module, const char* name,
                                  const char* type, ferry_host_function function, void* data,
                                  void (*release)(void* data)) {
  return guarded([&] {
    std::shared_ptr<void> owned(data, release != nullptr ? release : +[](void*) {});
    const ferry::FunctionType parsed = ferry::api::parse_function_type(type);
    imports->imports.define(
        module, name,
        ferry::Imports::Definition{parsed, ferry::to_callback(parsed, function, std::move(owned))});
  });
}

ferry_error* ferry_imports_load_plugin(ferry_imports* imports, const char* path) {
  return guarded([&] { imports->imports.load_plugin(path); });
}

void ferry_imports_free(ferry_imports* imports) { delete imports; }

ferry_options* ferry_options_new() { return new ferry_options; }

void ferry_options_add_argument(ferry_options* options, const char* argument) {
  options->wasi.arguments.emplace_back(argument);
}

void ferry_options_add_environment(ferry_options* options, const char* entry) {
  options->wasi.environment.emplace_back(entry);
}

void ferry_options_add_folder(ferry_options* options, const char* host_path,
                              const char* guest_path) {
  options->wasi.folders.push_back({host_path, guest_path});
}

void ferry_options_add_device(ferry_options* options, const char* host_path,
                              const char* guest_path) {
  options->wasi.devices.push_back({host_path, guest_path});
}

void ferry_options_allow_address(ferry_options* options, const char* host_and_port) {
  options->wasi.allowed_addresses.emplace_back(host_and_port);
}

void ferry_options_add_read_only_folder(ferry_options* options, const char* host_path,
                                        const char* guest_path) {
  options->wasi.folders.push_back({host_path, guest_path, true});
}

void ferry_options_add_socket(ferry_options* options, int socket) {
  options->wasi.sockets.push_back(socket);
}

void ferry_options_set_streams(ferry_options* options, int input, int output, int errors) {
  options->wasi.standard_streams = {input, output, errors};
}

void ferry_options_set_max_memory(ferry_options* options, uint64_t bytes) {
  options->max_memory = bytes;
}

void ferry_options_set_max_depth(ferry_options* options, uint32_t calls) {
  options->max_depth = calls;
}

void ferry_options_set_max_stack(ferry_options* options, size_t bytes) {
  options->max_stack = bytes;
}

void ferry_options_set_timeout(ferry_options* options, uint32_t milliseconds) {
  options->timeout.reset();
  if (milliseconds != 0) options->timeout = std::chrono::milliseconds(milliseconds);
}

void ferry_options_set_threads(ferry_options* options, uint32_t threads) {
  options->threads = threads;
}

void ferry_options_set_tier(ferry_options* options, ferry_tier tier) {
  using enum ferry::TierMode;
  options->tier = tier == FERRY_TIER_INTERPRETER ? interpreter
                  : tier == FERRY_TIER_NATIVE    ? native
                                                 : automatic;
}

void ferry_options_set_cache(ferry_options* options, const char* folder) {
  options->cache = folder;
}

void ferry_options_set_native_file(ferry_options* options, const char* path) {
  options->native_file = path;
}

void ferry_options_free(ferry_options* options) { delete options; }

ferry_error* ferry_program_new(const ferry_bytecode* bytecode, const ferry_imports* imports,
                               const ferry_options* options, ferry_program** program) {
  return guarded([&] {
    const ferry::Imports none;
    const ferry_options defaults;
    *program = new ferry_program{ferry::Program(*bytecode, imports ? imports->imports : none,
                                                options ? *options : defaults)};
  });
}

ferry_error* ferry_program_run(ferry_program* program, int* exit_status) {
  return guarded([&] { *exit_status = program->program.run(); });
}

ferry_guest* ferry_program_guest(ferry_program* program) { return &program->guest; }
void ferry_program_stop(ferry_program* program) { program->program.stop(); }
void ferry_program_resume(ferry_program* program) { program->program.resume(); }
int ferry_program_signal(ferry_program* program, int number) {
  return program->program.signal(number) ? 1 : 0;
}
void ferry_program_finish_compiling(ferry_program* program) { program->program.finish_compiling(); }

void ferry_program_free(ferry_program* program) { delete program; }

ferry_error* ferry_guest_call(ferry_guest* guest, const char* name, const ferry_value* arguments,
                              size_t argument_count, ferry_value* results, size_t result_count) {
  return guarded(
      [&] { ferry::call(*guest, name, {arguments, argument_count}, {results, result_count}); });
}

ferry_error* ferry_guest_call_pointer(ferry_guest* guest, uint32_t function,
                                      const ferry_value* arguments, size_t argument_count,
                                      ferry_value* results, size_t result_count) {
  return guarded([&] {
    ferry::call(*guest, ferry::FunctionPointer{function}, {arguments, argument_count},
                {results, result_count});
  });
}

ferry_error* ferry_guest_bytes(ferry_guest* guest, uint32_t address, uint32_t size,
                               const void** bytes) {
  return guarded([&] { *bytes = guest->bytes(address, size).data(); });
}

ferry_error* ferry_guest_writable_bytes(ferry_guest* guest, uint32_t address, uint32_t size,
                                        void** bytes) {
  return guarded([&] { *bytes = guest->writable_bytes(address, size).data(); });
}

ferry_error* ferry_guest_string(ferry_guest* guest, uint32_t address, char* buffer,
                                size_t capacity) {
  return guarded([&] {
    const std::string text = guest->c_string(address);
    if (text.size() >= capacity) {
      ferry::fail("a string of {} bytes does not fit a buffer of {}", text.size(), capacity);
    }
    std::memcpy(buffer, text.c_str(), text.size() + 1);
  });
}

uint64_t ferry_guest_memory_size(const ferry_guest* guest) { return guest->memory_size(); }
