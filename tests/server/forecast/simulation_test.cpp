// The decision by the server's load, in a simulation.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "bench/decision_simulation/loaded_server.hpp"

namespace ferry::simulation {
namespace {

TEST(SimulatedLoad, CallsTakeLittleLongerThanWithPerfectKnowledge) {
  for (const auto& [world, allowed] :
       {std::pair{World{"as bench/forecast_live.py", 0.3, 0.3, 0.051, 0.015}, 1.009},
        {World{"calls of several steps", 0.25, 1, 0.9, 0.09}, 1.009},
        {World{"many calls in a step", 0.25, 0.05, 0.03, 0.003}, 1.009},
        {World{"a server only twice as fast", 0.25, 0.1, 0.03, 0.015}, 1.03}}) {
    for (const bool forecasts : {false, true}) {
      const Totals totals = simulate(world, forecasts);
      const double ratio = totals.taken / totals.ideal;
      const double lost = totals.lost_races / totals.calls;
      fmt::print("{}, by the {}: {:.3f} of the ideal time; {:.1f}% of calls lost a race\n",
                 world.name, forecasts ? "forecast" : "current load", ratio, 100 * lost);
      EXPECT_LT(ratio, allowed);
      EXPECT_LT(lost, forecasts ? 0.17 : 0.22);
    }
  }
}

}  // namespace
}  // namespace ferry::simulation
