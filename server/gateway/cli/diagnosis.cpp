#include "server/gateway/cli/diagnosis.hpp"

#include <spdlog/spdlog.h>

#include <thread>

#include "common/base/checklist.hpp"
#include "common/base/paths.hpp"
#include "common/base/process.hpp"
#include "common/wasm/module.hpp"
#include "server/gateway/start_up.hpp"
#include "server/gpu/client/service.hpp"

namespace ferry {
namespace {

using cli::Checklist;

void check_kernel(const Checklist& list) {
  const std::string problem = check_sandbox(false).problem;
  if (problem.empty()) return list.pass("sandbox", "the kernel has seccomp and Landlock");
  list.note("sandbox", problem,
            "Before hosting for others, use Linux 5.13 or later with both turned on.");
}

void check_predictor(const Checklist& list) {
  const std::filesystem::path program = command_path("ferry-predict");
  if (std::filesystem::exists(program) && run_process({{program, "--version"}}).status == 0) {
    return list.pass("forecast", "LibTorch loads");
  }
  list.note(
      "forecast", "without LibTorch, load is forecast by a moving average",
      "For TreNet and `ferry predict`, install libtorch1.13 and libcsv3, or build with them.");
}

void check_accelerator(const Checklist& list, const opencl::Heartbeat::Accelerator& accelerator) {
  const std::string name = printable(accelerator.name());
  if (!accelerator.problem().empty()) {
    return list.note("OpenCL", fmt::format("{} is not used: {}", name, accelerator.problem()),
                     "Its loops run elsewhere. A newer driver may pass.");
  }
  list.pass(
      "OpenCL",
      fmt::format("{} computes {} exactly{}", name, accelerator.has_f64() ? "f32 and f64" : "f32",
                  accelerator.is_gpu() ? "" : "; it is the CPU, and so not used by default"));
}

void check_opencl(Checklist& list) {
  OpenClOptions options;
  options.schedule.all_accelerators = true;
  const OpenClService service(options);
  OpenClStatus status;
  while ((status = service.status()).starting) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  for (const auto& accelerator : status.accelerators) check_accelerator(list, accelerator);
  if (status.process_id == 0) {
    list.fail("OpenCL", status.summary,
              "Look for a broken driver with `clinfo`, or serve with --place cpu.");
  } else if (status.accelerators.empty()) {
    list.note("OpenCL", "no devices, so loops run on threads",
              "For a GPU, install its OpenCL driver, and join the groups video and render.");
  }
}

}  // namespace

int diagnose() {
  spdlog::set_level(spdlog::level::off);
  Checklist list;
  check_kernel(list);
  check_predictor(list);
  check_opencl(list);
  return list.status();
}

}  // namespace ferry
