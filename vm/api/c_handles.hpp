// What the C API's handles are, and how an exception becomes one of its errors.
#pragma once

#include "ferry/embed.h"
#include "ferry/embed.hpp"

struct ferry_error {
  explicit ferry_error(ferry::Trapped what)
      : trapped(std::move(what)), backtrace(trapped.backtrace_text()) {}

  ferry::Trapped trapped;  ///< Its cause is Trap::none if no guest code is to blame.
  std::string backtrace;
};

struct ferry_bytecode : ferry::Bytecode {};
struct ferry_guest : ferry::Guest {};

struct ferry_options : ferry::ProgramOptions {
  /// Made by the first function that sets any of them.
  std::shared_ptr<ferry::OffloadOptions> offload;
};

struct ferry_imports {
  ferry::Imports owned;
  ferry::Imports& imports = owned;  ///< A plugin is lent its loader's.
};

struct ferry_program {
  ferry::Program program;
  ferry_guest guest{program};
  std::string report = {};
};

namespace ferry::api {

/// Lets no exception reach C.
template <typename Body>
ferry_error* guarded(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Trapped& trapped) {
    return new ferry_error(trapped);
  } catch (const std::exception& error) {
    return ferry_error_new(error.what());
  }
}

}  // namespace ferry::api
