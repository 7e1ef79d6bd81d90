// Forecasts on their way from the gateway to the workers' messages.
#include "server/forecast/board.hpp"

#include <gmock/gmock.h>
#include <sys/mman.h>

#include "common/base/error.hpp"
#include "common/protocol/wire.pb.h"

namespace ferry {
namespace {

LoadBoardReader reader_of(const LoadBoard& board) {
  return {Descriptor(::dup(board.board())), Descriptor(::dup(board.tally()))};
}

std::optional<wire::Load> attached(LoadBoardReader& board_reader, bool asked = false) {
  wire::ToDevice message;
  board_reader.attach(message, asked);
  return message.has_load() ? std::optional(message.load()) : std::nullopt;
}

TEST(LoadBoard, EachDeviceGetsEachForecastOnceAndIsCounted) {
  LoadBoard board;
  LoadBoardReader first = reader_of(board);
  LoadBoardReader second = reader_of(board);
  EXPECT_FALSE(attached(first));
  EXPECT_EQ(attached(first, true)->step_ms(), 0);

  board.post({.step = 0.25, .age = 2, .cores = 1.5, .now = 3, .mean = 2.5, .slope = -0.125});
  const wire::Load load = attached(first).value();
  EXPECT_EQ(load.step_ms(), 250);
  EXPECT_GE(load.age_ms(), 2000);
  EXPECT_EQ(load.centicores(), 150);
  EXPECT_EQ(load.now_percent(), 300);
  EXPECT_EQ(load.mean_percent(), 250);
  EXPECT_EQ(load.slope_permille(), -125);
  EXPECT_FALSE(attached(first));
  EXPECT_TRUE(attached(first, true));
  EXPECT_TRUE(attached(second));
  EXPECT_EQ(board.count_readers(), 2);
  EXPECT_EQ(board.count_readers(), 0);
}

TEST(LoadBoard, AWorkerCannotChangeIt) {
  const LoadBoard board;
  EXPECT_THROW(Mapping(1, PROT_WRITE, board.board()), Error);
  EXPECT_EQ(::write(board.board(), "x", 1), -1);
  EXPECT_EQ(::ftruncate(board.board(), 0), -1);
}

}  // namespace
}  // namespace ferry
