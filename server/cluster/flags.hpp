// The cluster's flags of `ferry serve`.
#pragma once

#include <CLI/App.hpp>

#include "server/cluster/service.hpp"

namespace ferry::cluster {

inline void add_flags(CLI::App& app, ClusterOptions& options) {
  static const std::map<std::string, Policy> policies = {
      {"atlm", Policy::atlm},
      {"round-robin", Policy::round_robin},
      {"weighted-round-robin", Policy::weighted_round_robin}};
  CLI::Option* cluster =
      app.add_option("--cluster", options.urls, "Share calls with the servers on this NATS")
          ->type_name("NATS_URL")
          ->envname("FERRY_CLUSTER")
          ->group("Cluster");
  const auto with_cluster = [&](CLI::Option* option) {
    return option->needs(cluster)->group("Cluster")->default_str("");
  };
  with_cluster(app.add_option("--advertise", options.advertise,
                              "Where devices reach this node (as --listen)"))
      ->type_name("HOST:PORT");
  with_cluster(app.add_option("--cluster-ca", options.ca_file, "Trust this CA for a tls:// NATS"))
      ->type_name("FILE");
  with_cluster(app.add_option("--cores", options.cores, "Calls that run at once (one a core)"))
      ->check(CLI::Range(1, 65536).description(""))
      ->type_name("N");
  with_cluster(app.add_option("--node-timeout", options.silence_seconds,
                              "A node that is silent for this long is gone (1.5)"))
      ->type_name("SECONDS")
      ->check(CLI::Range(0.5, 3600.0).description(""));
  with_cluster(app.add_option_function<std::string>(
                   "--balance",
                   [&](const std::string& name) { options.balancing.policy = policies.at(name); },
                   "How calls are placed (atlm); the others are baselines"))
      ->check(CLI::IsMember(policies));
}

}  // namespace ferry::cluster
