// Files, lines and inlined functions, against LLVM's symbolizer and with damaged sections.
#include "common/dwarf/source_map.hpp"

#include <gmock/gmock.h>

#include <random>

#include "tests/support/tools.hpp"

namespace ferry::test {
namespace {

constexpr std::string_view first_file = R"(
static inline int scale(int value, int gain) { return value / gain; }
static inline int twice(int* value, int gain) {
  return scale(value[0], gain) + scale(value[1], gain + 1);
}
int dropped(int* values) { return twice(values, 3) * twice(values + 9, values[4]); }
__attribute__((export_name("sum"))) int sum(int* values, int count, int gain) {
  int total = 0;
  for (int i = 0; i < count; i++) total += values[i] < 0 ? twice(values + i, gain) : i;
  return total;
})";

constexpr std::string_view second_file = R"(
struct Filter {
  int gain;
  int apply(int value) const { return value % gain; }
};
__attribute__((export_name("filter"))) int filter(Filter* filters, int value) {
  return filters[0].apply(filters[1].apply(value));
})";

std::filesystem::path module_with_dwarf(int version) {
  const auto module = scratch_path("debug.wasm");
  output_of({"clang-22", "--target=wasm32", "-O2", "-gdwarf-" + std::to_string(version),
             "-nostdlib", "-Wl,--no-entry", scratch_file("first.c", first_file),
             scratch_file("second.cpp", second_file), "-o", module});
  return module;
}

std::vector<uint32_t> code_offsets(const Module& module) {
  std::vector<uint32_t> offsets;
  for (const Function& function : module.functions) {
    for (const uint8_t& byte : function.body) offsets.push_back(&byte - module.bytes.data());
  }
  return offsets;
}

class DwarfVersion : public testing::TestWithParam<int> {};

TEST_P(DwarfVersion, GivesWhatLlvmGivesForEveryByteOfCode) {
  const auto path = module_with_dwarf(GetParam());
  const auto module = load_module(read_file(path));
  std::vector<std::string> command = {"llvm-symbolizer-22", "--output-style=GNU",
                                      "--functions=short", "--obj=" + path.native()};
  dwarf::SourceMap map(*module);
  std::string found;
  for (const Function& function : module->functions) {
    for (const uint8_t& byte : function.body) {
      const auto offset = static_cast<uint32_t>(&byte - module->bytes.data());
      command.push_back(std::to_string(offset - dwarf::start_of_code(*module)));
      for (const auto& [name, place] : map.frames_at(offset)) {
        found += (name.empty() ? std::string(function.linked_name) : name) + '\n';
        found += place + (place.find(':') == place.npos ? ":0\n" : "\n");
      }
    }
  }
  EXPECT_THAT(found, testing::ContainsRegex("scale\n[^\n]*first.c:2\ntwice\n[^\n]*:4\nsum\n"));
  EXPECT_THAT(found, testing::HasSubstr("apply\n"));
  EXPECT_EQ(found, output_of(command));
}

TEST_P(DwarfVersion, StillGivesAFrameWhenItIsDamaged) {
  const auto whole = load_module(read_file(module_with_dwarf(GetParam())));
  std::vector<size_t> places;
  for (const CustomSection& section : whole->custom_sections) {
    if (!section.name.starts_with(".debug_")) continue;
    for (const uint8_t& byte : section.content) places.push_back(&byte - whole->bytes.data());
  }
  std::mt19937 random(1);
  const std::vector<uint32_t> offsets = code_offsets(*whole);
  for (int round = 0; round < 2000; ++round) {
    std::vector<uint8_t> bytes = whole->bytes;
    for (int i = 0; i <= round % 4; ++i) bytes[places[random() % places.size()]] = random();
    const auto damaged = load_module(std::move(bytes));
    const auto frames = dwarf::SourceMap(*damaged).frames_at(offsets[random() % offsets.size()]);
    ASSERT_FALSE(frames.empty());
    ASSERT_EQ(frames.back().function, "");
  }
}

INSTANTIATE_TEST_SUITE_P(SourceMap, DwarfVersion, testing::Values(3, 4, 5));

}  // namespace
}  // namespace ferry::test
