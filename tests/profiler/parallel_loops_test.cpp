// Features and sizes of parallel loops, as the server finds them in bytecode.
#include <algorithm>
#include <cstring>

#include "common/ir/call_graph.hpp"
#include "profiler/footprint/kernel_profile.hpp"
#include "tests/profiler/profiled.hpp"

namespace ferry::test {
namespace {

constexpr uint32_t context = 4096;
constexpr uint32_t n = 300;

class ParallelLoops : public testing::Test {
 protected:
  const FunctionProfile& region_in(std::string_view function) const {
    return *std::ranges::find(program_.profile.functions, function, &FunctionProfile::enclosing);
  }

  KernelProfile kernel_in(std::string_view function) const {
    return {*program_.module,
            ir::CallGraph(*program_.module).callees(region_in(function).index)[0]};
  }

  LaunchEstimate estimate(std::string_view function, uint32_t count = n) const {
    const auto read = [](uint32_t address, std::span<uint8_t> bytes) {
      std::memcpy(bytes.data(), &n, bytes.size());
      return address == context;
    };
    return kernel_in(function).estimate({.context = context, .count = count}, read);
  }

  const Profiled program_{profiler_program("parallel.c")};
};

TEST_F(ParallelLoops, FeaturesTellKindsApartAndAreThoseInTheProfile) {
  using enum Feature;
  const auto features_in = [&](std::string_view function) {
    const CodeFeatures features = kernel_in(function).features();
    EXPECT_EQ(features.counts, region_in(function).features.counts) << function;
    return features;
  };
  const CodeFeatures stream = features_in("stream");
  EXPECT_EQ(stream.loop_depth, 1U);
  EXPECT_GE(stream[f32], 20);
  EXPECT_GE(stream[sequential_accesses], 30);
  EXPECT_EQ(stream[f64] + stream[strided_accesses] + stream[irregular_accesses], 0);

  const CodeFeatures product = features_in("product");
  EXPECT_EQ(product.loop_depth, 3U);
  EXPECT_GE(product[f32], 2000);
  EXPECT_GE(product[strided_accesses], 1000);
  EXPECT_GE(product[sequential_accesses], 1000);

  EXPECT_GE(features_in("gather")[irregular_accesses], 10);
  const CodeFeatures escape = features_in("escape");
  EXPECT_GE(escape[calls], 100);
  EXPECT_GT(escape[f64], escape[f32]);
}

TEST_F(ParallelLoops, ALaunchIsMeasuredByItsContext) {
  const LaunchEstimate stream = estimate("stream");
  EXPECT_TRUE(stream.operations_known);
  EXPECT_NEAR(stream.operations / n, 25, 15);
  EXPECT_NEAR(stream.bytes_read, 8 * n, 32);
  EXPECT_NEAR(stream.bytes_written, 4 * n, 32);

  const LaunchEstimate product = estimate("product");
  EXPECT_TRUE(product.operations_known);
  EXPECT_NEAR(product.operations / (n * n * n), 20, 12);
  EXPECT_NEAR(product.bytes_read, 8 * n * n, 8 * n);
  EXPECT_NEAR(product.bytes_written, 4 * n * n, 32);

  const LaunchEstimate collapsed = estimate("collapsed", n * n);
  EXPECT_TRUE(collapsed.operations_known);
  EXPECT_NEAR(collapsed.operations / (n * n * n), 20, 12);
  EXPECT_NEAR(collapsed.bytes_read, 8 * n * n, 8 * n);
  EXPECT_NEAR(collapsed.bytes_written, 4 * n * n, 32);

  EXPECT_GE(estimate("gather").bytes_read, 8 * n);
  EXPECT_FALSE(estimate("escape").operations_known);
}

TEST(ParallelCosts, ALoopNeverCountsAsEmpty) {
  const Profiled program(scratch_file("bounds.c", R"(
    #define ROWS(count) _Pragma("omp parallel for") for (int y = 0; y < count; y++)
    float cells[1000000];
    void paired(void) { int n = 1000000; float k = 1.1f; ROWS(n) cells[y] *= k; }
    void nested(void) { int w = 1000, h = 1000; ROWS(h) for (int x = 0; x < w; x++) cells[y * w + x]++; }
    void wide(void) { long long n = 1000000; ROWS(n) cells[y]++; }
    short side;
    void narrow(short h) { ROWS(h) for (int x = 0; x < side; x++) cells[y * side + x]++; }
    void serial(unsigned short n) { for (int x = 0; x < n; x++) cells[x]++; }
    void hidden(int bits) { int n = 1 << bits; ROWS(n) cells[y]++; }
    int main(int argc, char** argv) {
      paired(), nested(), wide(), narrow(side = argc), serial(argc), hidden(argc);
      return cells[argc];
    })"));
  const std::vector<uint8_t> memory(64 << 20, 4);  // `side` is 1,028.
  for (const char* name : {"paired", "nested", "wide"}) {
    EXPECT_NEAR(estimate_cost(program[name], {}, memory).value_or(0), 15e6, 10e6) << name;
  }
  const Value rows[] = {Value::of(1000)};
  EXPECT_NEAR(estimate_cost(program["narrow"], rows, memory).value_or(0), 15e6, 10e6);
  EXPECT_NEAR(estimate_cost(program["serial"], rows, memory).value_or(0), 15e3, 10e3);
  EXPECT_FALSE(program["hidden"].cost_known);
}

TEST_F(ParallelLoops, AContextThatCannotBeReadLeavesSizesUnknown) {
  const LaunchEstimate product = kernel_in("product").estimate(
      {.context = context, .count = n}, [](uint32_t, std::span<uint8_t>) { return false; });
  EXPECT_FALSE(product.operations_known);
  EXPECT_EQ(product.operations, n);

  for (const uint32_t function : {0U, program_["stream"].index, UINT32_MAX}) {
    EXPECT_THROW(KernelProfile(*program_.module, function), Error);
  }
}

}  // namespace
}  // namespace ferry::test
