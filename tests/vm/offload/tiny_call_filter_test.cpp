// Which calls skip the decision.
#include "vm/offload/policy/tiny_call_filter.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace ferry {
namespace {

class Gate : public testing::Test {
 protected:
  /// A tiny call. True if it did not pass the gate.
  bool intercepted(int64_t argument) {
    const auto holds = [&](const CallGate::Limit& limit) {
      return argument >= limit.low && argument <= limit.high;
    };
    if (!gate.shut && std::ranges::all_of(gate.box(), holds)) return false;
    keeper.note_tiny(std::vector{Value::of(argument)});
    return true;
  }

  int calls_until_open() {
    gate.shut = true;
    int calls = 0;
    while (intercepted(1)) ++calls;
    return calls;
  }

  CallGate gate;
  const FunctionType type{{ValueType::i64}, {}};
  TinyCallFilter keeper{gate, type};
};

TEST_F(Gate, ADriftingArgumentIsSeldomIntercepted) {
  int misses = 0;
  for (const int64_t step : {1, -1}) {
    for (int64_t call = 0; call < 100'000; ++call) misses += intercepted(70'000 + call * step);
  }
  EXPECT_LT(misses, 100);
}

TEST_F(Gate, ANarrowRangeGrowsOnlyByWhatWasSeen) {
  for (int64_t depth = 0; depth < 20; ++depth) intercepted(depth);
  EXPECT_EQ(gate.limits[0].high, 19);
}

TEST_F(Gate, ARangeEndsAtTheLargestNumber) {
  for (const int64_t below : {1000, 500, 1}) intercepted(INT64_MAX - below);
  EXPECT_EQ(gate.box()[0].high, INT64_MAX);
}

TEST_F(Gate, AnArgumentThatVariesVastlyIsIgnoredUntilACallIsLong) {
  for (const int64_t argument : {INT64_MIN, INT64_MAX}) intercepted(argument);
  EXPECT_TRUE(gate.box().empty());
  keeper.note_long(std::vector{Value{1}});
  EXPECT_EQ(gate.box().size(), 1);
}

TEST_F(Gate, SamplingGrowsRareAndOneLongCallIsForgottenInTime) {
  const auto sampled_in = [&](int periods) {
    int calls = 0;
    while (periods-- > 0) calls += calls_until_open();
    return calls;
  };
  EXPECT_EQ(sampled_in(16), 64 + 15);
  keeper.note_long(std::vector{Value{1}});
  EXPECT_EQ(sampled_in(1), 1024);
  sampled_in(30);
  EXPECT_EQ(sampled_in(16), 64 + 15);
}

TEST_F(Gate, OnlyABusyNativeFunctionIsReleasedAndItIsCountedAgainInTime) {
  const auto released_after = [&](uint64_t calls, bool native) {
    gate.passed += calls;
    return keeper.begin_period(native).released;
  };
  for (int period = 0; period < 3; ++period) EXPECT_FALSE(released_after(100'000, false));
  for (int period = 0; period < 3; ++period) EXPECT_FALSE(released_after(100, true));
  int periods = 0;
  for (uint64_t calls = 100'000; released_after(calls, true); calls = 0) ++periods;
  EXPECT_EQ(periods, 15);
  EXPECT_FALSE(released_after(100, true));
}

}  // namespace
}  // namespace ferry
