// What whoever hosts a server can choose.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <thread>

#include "server/cluster/service.hpp"
#include "server/forecast/service.hpp"
#include "server/net/quotas.hpp"
#include "server/opencl/placement.hpp"
#include "server/sandbox/analysis.hpp"
#include "server/schedule/options.hpp"
#include "server/translate/code_cache.hpp"
#include "vm/offload/address.hpp"
#include "vm/openmp/runtime.hpp"

namespace ferry {

/// Of the whole server.
struct ServerLimits {
  unsigned devices = 2048;
  unsigned calls = std::clamp(8 * std::thread::hardware_concurrency(), 16U, 4096U);
  unsigned compiles = std::max(std::thread::hardware_concurrency() / 2, 2U);
  uint64_t module_bytes = 64 << 20;
  uint64_t message_bytes = 8 << 20;
  uint64_t module_cache_bytes = uint64_t{2} << 30;
  unsigned greeting_seconds = 10;
  unsigned drain_seconds = 30;
};

struct ServerOptions {
  Address listen;
  std::optional<Address> http;
  /// No TLS and no tokens, on any address.
  bool insecure = false;
  bool require_sandbox = false;
  /// PEM files, in place of those that --init makes.
  std::filesystem::path certificate;
  std::filesystem::path key;
  std::filesystem::path state;

  CompilerOptions compiler;
  omp::Options openmp;
  Placement placement = Placement::automatic;
  schedule::Options schedule;
  ForecastOptions forecast;
  cluster::ClusterOptions cluster;
  ServerLimits limits;
  /// For tokens that have none of their own.
  Quotas quotas;

  /// The part of the state that is not a cache.
  std::filesystem::path access_folder() const { return state / "access"; }
  std::filesystem::path token_folder() const { return access_folder() / "tokens"; }
  std::filesystem::path certificate_file() const {
    return certificate.empty() ? access_folder() / "certificate.pem" : certificate;
  }
  std::filesystem::path key_file() const { return key.empty() ? access_folder() / "key.pem" : key; }

  /// Analysing a module has the limits of a compile.
  sandbox::Analyst analyst() const { return {compiler.time_limit, compiler.memory_limit}; }

  /// Whether devices need TLS and tokens. Half a set-up counts, so that it cannot open the door.
  bool guarded() const {
    return !insecure && (!certificate.empty() || std::filesystem::exists(access_folder()));
  }
};

}  // namespace ferry
