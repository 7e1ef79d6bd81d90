// Gives one worker its program's compiled code. It waits for the compiles that the worker asks for,
// checks each unit as it hands it over, and has one compiled again that is damaged or gone.
#pragma once

#include <deque>
#include <future>
#include <list>

#include "server/gateway/compile/program.hpp"
#include "server/gateway/worker_process.hpp"

namespace ferry {

/// Its compiles are wanted for as long as it lives. Failures throw Error.
class CodeSupplier {
 public:
  /// `quota` is the token's, of compiles at once.
  CodeSupplier(std::shared_ptr<ServedProgram> program, Toolchain& toolchain, uint64_t quota);

  /// The functions that were compiled already, until `preload`.
  const std::vector<control::Compiled>& ready() const { return ready_; }
  /// Lists them for the worker.
  void describe(control::Start& start);
  /// Follows that message with the code that it has promised.
  void preload(WorkerProcess& worker);

  /// The answers to the worker's requests of these names.
  void compile(uint32_t function);
  void open(uint32_t function, WorkerProcess& worker);

  /// Readable when there is something to deliver. It is negative until code has been asked for.
  int news() const { return news_ ? news_->file() : -1; }
  /// Passes on what has been compiled meanwhile.
  void deliver(WorkerProcess& worker);

 private:
  void advance_requests();
  const std::shared_ptr<const Event>& event();
  bool give(uint32_t function, WorkerProcess& worker);

  std::shared_ptr<ServedProgram> program_;
  Toolchain& toolchain_;
  const uint64_t quota_;
  std::vector<control::Compiled> ready_;
  /// The functions that the worker has been told of, and so may open.
  std::set<uint32_t> offered_;
  /// The units that it has.
  std::set<std::string> given_;
  /// A request passes through these three. The look in the cache may take seconds, so it has a
  /// thread of its own.
  std::deque<uint32_t> requested_;
  std::future<ServedProgram::Code> looking_up_;
  std::list<ServedProgram::Code> pending_;
  /// The code that is being compiled again, while the worker waits for it.
  std::optional<ServedProgram::Code> reopening_;
  std::shared_ptr<const Event> news_;
  std::jthread looker_;
};

}  // namespace ferry
