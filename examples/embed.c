// A small host in C: runs a WASI command under limits, and gives it one function of its own.
//
//     ferry-embed-example APP.wasm [ARGS...]
#include <ferry/embed.h>
#include <stdio.h>

// The guest declares it as: void log(const char* text, unsigned size), imported from "host".
static ferry_error* log_text(void* stream, ferry_guest* guest, const ferry_value* arguments,
                             ferry_value* results) {
  (void)results;
  const uint32_t size = (uint32_t)arguments[1].as.i32;
  const void* text = NULL;
  ferry_error* error = ferry_guest_bytes(guest, arguments[0].as.address, size, &text);
  if (error == NULL) fwrite(text, 1, size, stream);
  return error;
}

int main(int argc, char** argv) {
  if (argc < 2) {
    fprintf(stderr, "usage: %s APP.wasm [ARGS...]\n", argv[0]);
    return 2;
  }
  ferry_options* options = ferry_options_new();
  for (int i = 1; i < argc; ++i) ferry_options_add_argument(options, argv[i]);
  ferry_options_set_max_memory(options, 256 << 20);
  ferry_options_set_timeout(options, 60 * 1000);

  ferry_imports* imports = ferry_imports_new();
  ferry_bytecode* bytecode = NULL;
  ferry_program* program = NULL;
  int status = 1;
  ferry_error* error =
      ferry_imports_define(imports, "host", "log", "(i32, i32) -> ()", log_text, stderr, NULL);
  if (!error) error = ferry_bytecode_load_file(argv[1], &bytecode);
  if (!error) error = ferry_program_new(bytecode, imports, options, &program);
  if (!error) error = ferry_program_run(program, &status);
  if (error) fprintf(stderr, "%s\n%s", ferry_error_message(error), ferry_error_backtrace(error));

  ferry_error_free(error);
  ferry_program_free(program);
  ferry_bytecode_free(bytecode);
  ferry_imports_free(imports);
  ferry_options_free(options);
  return status;
}
