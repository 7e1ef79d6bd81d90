// Advice and proofs for compiled loops, beside what the interpreter really does.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "profiler/profiler.hpp"
#include "tests/support/tools.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry::test {
namespace {

constexpr uint32_t x_address = 20000;
constexpr uint32_t y_address = 40000;
constexpr uint32_t slack = 32;
constexpr uint32_t n = 23;
constexpr uint32_t m = 18;
constexpr uint32_t whole_tiles = (n * m / 32 + 2) * 32;
const std::vector kernel_arguments{Value::of(x_address), Value::of(y_address), Value::of(n),
                                   Value::of(m)};

/// How many bytes a kernel's source touches through each pointer, and how often it does its work.
struct Kernel {
  const char* name;
  uint32_t x_bytes;
  uint32_t y_bytes;
  uint32_t iterations;
  bool provable = true;
};

const Kernel kernels[] = {
    {"scale", 4 * n, 4 * n, n},
    {"from_the_middle", 4 * (n - m / 4), 4 * (n - m / 4), n - m / 4},
    {"backwards", 4 * n, 4 * n, n},
    {"by_pointer", 4 * n, 4 * n, n},
    {"bubble_sort", 4 * n, 4, n* n / 2},
    {"product", 4 * n* n, 4 * n* m, n* n* m},
    {"transpose", 4 * n* m, 4 * n* m, n* m},
    {"histogram", 1024, n* m, n* m},
    {"blur", (n - 2) * m - 2, n* m - 2, (n - 2) * (m - 2)},
    {"ring", 4 * n, 4 * m, 1000},
    {"through_a_callee", 4 * n, 4 * n* m, n* m},
    {"tiled", 4 * whole_tiles, 4 * whole_tiles, n* m, false},
};

uint32_t bytes_near(std::span<const Range> ranges, uint32_t address) {
  uint32_t bytes = 0;
  for (const Range& range : ranges) {
    if (range.offset - (address - 1000) < 10000) bytes += range.size;
  }
  return bytes;
}

/// From stock clang, so with no facts and no symbols.
class Kernels : public testing::TestWithParam<std::tuple<int, const char*>> {
 protected:
  Kernels() : module_(std::apply(build, GetParam())), profile_(profile_module(*module_)) {}

  static std::shared_ptr<const Module> build(int version, const char* optimisation) {
    const std::filesystem::path path = scratch_path("kernels.wasm");
    output_of({"clang-" + std::to_string(version), "--target=wasm32-wasi", "-Wno-deprecated",
               "-isystem/usr/include/wasm32-wasi", optimisation, "-mbulk-memory", "-nostdlib",
               "-Wl,--no-entry,--export-all", source_path("tests/profiler/programs/kernels.c"),
               "-o", path});
    return load_module(read_file(path));
  }

  std::vector<uint8_t> random_memory(uint32_t seed) const {
    std::mt19937 random(seed);
    std::vector<uint8_t> memory(size_t{module_->memory->min} * page_size);
    std::ranges::generate(memory, [&] { return random() % 64; });
    return memory;
  }

  std::vector<uint8_t> after_call(uint32_t function, std::vector<uint8_t> memory) const {
    Instance instance(module_, [](const Import&) { return std::nullopt; });
    std::ranges::copy(memory, instance.memory().writable(0, memory.size()));
    EXPECT_EQ(Thread(instance).call(function, kernel_arguments, {}), Trap::none);
    std::ranges::copy(instance.memory().bytes(), memory.begin());
    return memory;
  }

  /// The call does the same with other bytes outside `ranges`, and leaves those alone.
  void expect_enough(uint32_t function, std::span<const Range> ranges) const {
    const std::vector<uint8_t> before = random_memory(1);
    const std::vector<uint8_t> after = after_call(function, before);
    std::vector<uint8_t> other = random_memory(2);
    std::vector<uint8_t> expected = other;
    for (const Range& range : ranges) {
      std::copy_n(&before[range.offset], range.size, &other[range.offset]);
      std::copy_n(&(range.write ? after : before)[range.offset], range.size,
                  &expected[range.offset]);
    }
    EXPECT_TRUE(after_call(function, other) == expected);
  }

  /// At most the last unrolled iteration too many.
  static void expect_tight(const Kernel& kernel, std::span<const Range> ranges) {
    EXPECT_LE(bytes_near(ranges, x_address), kernel.x_bytes + slack);
    EXPECT_LE(bytes_near(ranges, y_address), kernel.y_bytes + slack);
  }

  std::shared_ptr<const Module> module_;
  Profile profile_;
};

TEST_P(Kernels, AdviceGivesTheBytesAndTheCost) {
  const std::vector<uint8_t> memory = random_memory(1);
  for (const Kernel& kernel : kernels) {
    SCOPED_TRACE(kernel.name);
    const FunctionProfile& function = *profile_.find(kernel.name);
    EXPECT_TRUE(function.candidate);
    EXPECT_TRUE(function.complete);
    const std::vector<Range> ranges = resolve_ranges(function, kernel_arguments, memory, 0);
    expect_enough(function.index, ranges);
    expect_tight(kernel, ranges);
    const double per_iteration =
        estimate_cost(function, kernel_arguments, memory).value_or(0) / kernel.iterations;
    EXPECT_GT(per_iteration, 8);
    EXPECT_LT(per_iteration, 64);
  }
}

TEST_P(Kernels, ProofsHoldAndAreTight) {
  for (const Kernel& kernel : kernels) {
    SCOPED_TRACE(kernel.name);
    const uint32_t function = profile_.find(kernel.name)->index;
    const std::optional<ProvenFootprint> footprint = proven_footprint(*module_, function, 0);
    const auto ranges = footprint
                            ? proven_ranges(*footprint, kernel_arguments, random_memory(1), 60000)
                            : std::nullopt;
    // Clang 22 unrolls a loop up to an end pointer with masks that the prover cannot follow.
    const bool is_beyond_it =
        std::get<0>(GetParam()) == 22 && kernel.name == std::string("by_pointer");
    EXPECT_TRUE(ranges || !kernel.provable || is_beyond_it)
        << (footprint ? to_json(*footprint) : "no proof");
    if (!ranges) continue;
    expect_enough(function, *ranges);
    expect_tight(kernel, *ranges);
  }
}

TEST_P(Kernels, FeaturesTellLoopsApart) {
  const CodeFeatures& product = profile_.find("product")->features;
  EXPECT_EQ(product.loop_depth, 3U);
  EXPECT_EQ(product[Feature::f32], 0);
  EXPECT_GE(product[Feature::loads], 2000);
  EXPECT_GE(product[Feature::sequential_accesses], 2000);
  EXPECT_GE(profile_.find("scale")->features[Feature::f32], 10);
  EXPECT_GE(profile_.find("transpose")->features[Feature::strided_accesses], 100);
  EXPECT_GE(profile_.find("histogram")->features[Feature::irregular_accesses], 20);
  EXPECT_GE(profile_.find("ring")->features[Feature::divisions], 20);
  EXPECT_EQ(profile_.find("through_a_callee")->features.loop_depth, 2U);
}

INSTANTIATE_TEST_SUITE_P(Clang, Kernels,
                         testing::Combine(testing::Values(19, 22), testing::Values("-O2", "-Os")),
                         [](const auto& test) {
                           return std::to_string(std::get<0>(test.param)) +
                                  (std::get<1>(test.param) + 1);
                         });

}  // namespace
}  // namespace ferry::test
