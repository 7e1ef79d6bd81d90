// host APP.wasm [SERVER]: runs a module, and prints the report on standard error.
#include <ferry/embed.hpp>
#include <iostream>

int main(int count, char** arguments) {
  ferry::ProgramOptions options;
  if (count > 2) {
    ferry::OffloadOptions offload;
    offload.server = arguments[2];
    offload.mode = ferry::OffloadMode::always;
    offload.silence = std::chrono::minutes(1);
    options.attach_server(offload);
  }
  ferry::Program program(ferry::Bytecode::from_file(arguments[1]), {}, options);
  const int status = program.run();
  std::cerr << ferry::to_json(program.detach_server());
  return status;
}
