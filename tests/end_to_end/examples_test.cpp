// The programs of examples/sensing find what is in their input, wherever they run.
#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <map>

#include "tests/end_to_end/harness.hpp"

namespace ferry::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

std::filesystem::path source(const std::string& name) {
  return source_path("examples/sensing/" + name + ".c");
}

/// gcc's build, on standard input.
Finished native(const std::string& name, Words arguments, const std::string& input = {}) {
  static std::map<std::string, std::filesystem::path> programs;
  if (!programs.contains(name)) {
    output_of({"gcc", "-O2", "-ffp-contract=off", "-fopenmp", "-Wall", "-Wextra", "-Werror",
               source(name), "-o", programs[name] = scratch_path(name), "-lm"});
  }
  arguments.insert(arguments.begin(), programs[name]);
  return run_process({std::move(arguments)}, std::chrono::minutes(5), input);
}

std::string synthetic(Words arguments) { return native("synthesize", std::move(arguments)).out; }

/// The flags that let a module reach these files under their own paths.
Words sharing(std::initializer_list<std::filesystem::path> files) {
  Words flags;
  for (const auto& file : files) flags.insert(flags.end(), {"--dir", file.parent_path()});
  return flags;
}

/// Runs the program on the interpreter, and then with `heavy` on a server. Gives the second run.
Ran expect_same_everywhere(const std::string& name, const std::string& heavy, uint64_t calls,
                           const Words& flags, const Words& arguments,
                           const std::string& expected) {
  const auto module = compile(source(name));
  const Ran local = run_reported(flags, module, arguments);
  EXPECT_EQ(local.out, expected) << local.err;
  const TestServer server;
  Ran ran = run_always(server.address(), module, arguments, flags);
  EXPECT_EQ(ran.out, expected) << ran.err;
  EXPECT_EQ(ran[heavy].offloaded_calls, calls) << to_table(ran.report);
  EXPECT_EQ(ran.fallbacks(), 0) << to_table(ran.report);
  return ran;
}

void expect_refusal(const Finished& finished, const std::string& cause) {
  EXPECT_EQ(finished.status, 1) << cause;
  EXPECT_THAT(finished.err, HasSubstr(cause));
}

TEST(Examples, TheCameraFollowsTheBall) {
  const auto frames = scratch_file("street.pgm", synthetic({"camera", "4", "160", "120"}));
  const auto ours = scratch_path("000004.pgm");
  const auto gccs = scratch_path("000004.pgm");
  const std::string expected = native("camera", {"-o", gccs.parent_path(), frames}).out;
  // The ball has a radius of 12 pixels, and its centre is at (18, 96) and then at (78, 96).
  EXPECT_THAT(expected,
              testing::MatchesRegex("frame 1: still\nframe 2: still\n"
                                    R"(frame 3: 4.. pixels move, from \([678], 8[45]\) to )"
                                    "\\((29|30), 10[78]\\)\n"
                                    R"(frame 4: 4.. pixels move, from \(6[678], 8[45]\) to )"
                                    "\\((89|90), 10[78]\\)\n"));
  expect_same_everywhere("camera", "analyse", 4, sharing({frames, ours}),
                         {"-o", ours.parent_path(), frames}, expected);
  const std::string picture = read_text(ours);
  EXPECT_EQ(picture, read_text(gccs));
  const auto pixel = [&](int x, int y) {
    return static_cast<uint8_t>(picture[picture.size() - 160 * (120 - y) + x]);
  };
  EXPECT_EQ(pixel(78, 96), 128) << "the ball is shaded";
  EXPECT_EQ(pixel(66, 96), 255) << "its rim is an edge";
  EXPECT_EQ(pixel(130, 110), 0) << "the road's noise is no edge";
}

TEST(Examples, PicturesReadAlikeInEveryForm) {
  // Two frames of 4 x 1: black, and then with its right half white.
  const std::string expected = "frame 1: still\nframe 2: 1 pixels move, from (3, 0) to (3, 0)\n";
  for (const std::string& frames : {
           "P5 4 1 255\n\0\0\0\0P5 4 1 255\n\0\0\xff\xff"s,
           "P5\n# a\n4 # b\n1\n255# c\n\0\0\0\0\nP5\t4\t1\t255\t\0\0\xff\xff\n"s,
           "P5\r\n4 1\r\n255\r\n\0\0\0\0P5\r\n# a\r\n4 1\r\n255\r\n\0\0\xff\xff\r\n"s,
           "P5\r4 1\r255\r\n\n\n\nP5\r4 1\r255\r\n\n\xff\xff"s,
           "P5 4 1 1\n\0\0\0\0P5 4 1 1023\n\0\0\0\x04\x03\xff\x03\xff"s,
           "P5 4 1 65535\n\0\xff\0\xff\0\xff\0\xffP5 4 1 65535\n\0\0\0\0\xff\0\xff\0"s,
           "\xef\xbb\xbfP2\r\n4 1\r\n15\r\n0 0 0 0\r\n\r\nP2 4 1 15 0 0 # a\r\n15 015"s,
       }) {
    const Finished finished = native("camera", {}, frames);
    EXPECT_EQ(finished.out, expected) << testing::PrintToString(frames) << finished.err;
  }
  const Words files{scratch_file("a.pgm", "P2 4 1 1 0 0 0 0"),
                    scratch_file("b.pgm", "P2 4 1 1 0 0 1 1")};
  EXPECT_EQ(native("camera", files).out, expected);

  for (const auto& [frames, cause] : std::map<std::string, std::string>{
           {"", "standard input: holds no picture"},
           {"P6 1 1 255\nabc", "picture 1 is not a grey PGM"},
           {"P5 2 2 255\nabc", "picture 1 is cut short"},
           {"P2 1 1 9 1 P2 1 1", "picture 2 is cut short"},
           {"P5 99999999999 1 255\n", "the width must be a whole number from 1 to 8192"},
           {"P5 1 0 255\n", "the height must be"},
           {"P2 1 1 9 10", "each pixel must be a whole number from 0 to 9"},
           {"P2 1 1 9 1.5", "each pixel must be"},
           {"P5 1 1 9\na", "has a pixel above"},
           {"P2 1 1 9 1 P2 2 1 9 1 1", "picture 2 differs in size"}}) {
    expect_refusal(native("camera", {}, frames), cause);
  }
  expect_refusal(native("camera", {scratch_path("absent.pgm")}), "absent.pgm: cannot open it");
}

TEST(Examples, TheVibrationMonitorHearsTheBearingFail) {
  const auto sound = scratch_file("motor.wav", synthetic({"vibration", "8"}));
  const std::string expected = native("vibration", {"-l", "4", sound}).out;
  EXPECT_THAT(expected, testing::MatchesRegex("(second [1-4]: learning\n){4}"
                                              "(second [56]: score [01]..\n){2}"
                                              "(second [78]: score 1..., ANOMALY from 3000 to "
                                              "3375 Hz on channel 1\n){2}"));
  // The tables are made on the device, so that the server has to fetch them.
  const Words flags{"--dir", sound.parent_path(), "--only", "measure_bands"};
  const Ran ran =
      expect_same_everywhere("vibration", "measure_bands", 8, flags, {"-l", "4", sound}, expected);
  // A second's samples take 192 kB. The input's buffer lies beside the tables, and must not travel.
  EXPECT_LT(ran["measure_bands"].traffic.bytes_sent, 8 * 195'000 + 200'000);
}

std::string little_endian(uint64_t number, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(number >> 8 * i);
  return bytes;
}

/// Three seconds in stereo. In the last, a tone of 250 Hz on the right grows by 20 decibels.
struct Recording {
  int code = 1;
  int bits = 16;
  bool extensible = false;
  std::optional<uint32_t> claimed_size = {};
  int rate = 1000;

  std::string sample(double value) const {
    if (code == 3 && bits == 64) return little_endian(std::bit_cast<uint64_t>(value), 8);
    if (code == 3) return little_endian(std::bit_cast<uint32_t>(static_cast<float>(value)), 4);
    return little_endian(std::llround(std::ldexp(value, bits - 1)) + (bits == 8 ? 128 : 0),
                         bits / 8);
  }

  std::string bytes() const {
    std::string format = little_endian(extensible ? 0xFFFE : code, 2) + little_endian(2, 2) +
                         little_endian(rate, 4) + little_endian(rate * bits / 4, 4) +
                         little_endian(bits / 4, 2) + little_endian(bits, 2);
    if (extensible) {
      format += little_endian(22, 2) + little_endian(bits, 2) + little_endian(3, 4) +
                little_endian(code, 2) + "\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71"s;
    }
    std::string sound;
    for (int i = 0; i < 3000; ++i) {
      const double wave = std::array{0, 1, 0, -1}[i % 4] / 16.0;
      sound += sample(wave) + sample(i < 2000 ? wave : 10 * wave);
    }
    return "RIFF\xff\xff\xff\xffWAVEJUNK\3\0\0\0odd\0fmt "s + little_endian(format.size(), 4) +
           format + "LIST\4\0\0\0INFOdata"s +
           little_endian(claimed_size.value_or(sound.size()), 4) + sound +
           (claimed_size ? "" : "id3 \0\0\1\0"s + std::string(65536, 'x'));
  }
};

TEST(Examples, SoundReadsAlikeInEveryForm) {
  for (const Recording& recording : std::vector<Recording>{{},
                                                           {.bits = 8},
                                                           {.bits = 24, .extensible = true},
                                                           {.bits = 32},
                                                           {.code = 3, .bits = 32},
                                                           {3, 64, true},
                                                           {.claimed_size = 0},
                                                           {.claimed_size = 0x7FFFF000},
                                                           {.claimed_size = 0xFFFFFFFF}}) {
    const Finished finished = native("vibration", {"-l", "2"}, recording.bytes());
    EXPECT_THAT(finished.out,
                testing::MatchesRegex(".*learning\nsecond 3: score 20.0, ANOMALY from "
                                      "2.. to 2.. Hz on channel 2\n"))
        << recording.bits << " bits: " << finished.err;
  }

  std::string not_a_number = Recording{.code = 3, .bits = 32}.bytes();
  not_a_number.replace(not_a_number.find("data") + 8, 4, "\0\0\xc0\x7f"s);
  for (const auto& [sound, cause] : std::map<std::string, std::string>{
           {"", "is empty"},
           {"OggS", "is not a little-endian WAV file"},
           {Recording{}.bytes().substr(0, 40), "ends before its sound begins"},
           {Recording{}.bytes().substr(0, 9000), "is cut short"},
           {Recording{}.bytes(), "has 3 whole seconds, and the first 5 are for learning"},
           {Recording{.code = 7, .bits = 8}.bytes(), "has encoding 7"},
           {Recording{.rate = 500}.bytes(), "has 500 samples a second"},
           {"RIFF\0\0\0\0WAVEdata\0\0\0\0"s, "has no format chunk"},
           {not_a_number, "has a sample of nan"}}) {
    expect_refusal(native("vibration", {}, sound), cause);
  }
}

TEST(Examples, TheMetersWeightsTravelOnce) {
  const auto weights = scratch_path("weights");
  EXPECT_GE(std::stoi(native("train_meter", {weights}).out), 990) << "of 1,000 are read right";
  const auto pictures = scratch_file("meter.pgm", synthetic({"meter", "10"}));
  const std::string expected = native("meter", {weights, pictures}).out;
  std::string readings;
  for (int i = 0; i < 10; ++i) readings += std::to_string(31415926 + i * 1234567) + " [^\n]*\n";
  EXPECT_THAT(expected, testing::MatchesRegex(readings));

  const Ran ran = expect_same_everywhere("meter", "read_meter", 10, sharing({weights, pictures}),
                                         {weights, pictures}, expected);
  // A picture has 4,480 bytes.
  EXPECT_LT(ran["read_meter"].traffic.bytes_sent, file_size(weights) + 10 * 8000);
  EXPECT_LT(ran["read_meter"].traffic.bytes_received, 10 * 200);

  expect_refusal(native("meter", {pictures, pictures}), "does not hold weights of version 1");
  resize_file(weights, 1000);
  expect_refusal(native("meter", {weights, pictures}), "has the wrong length");
}

TEST(Examples, TrainingOnAServerGivesGccsWeights) {
  const auto ours = scratch_path("weights");
  const auto gccs = scratch_path("weights");
  const TestServer server;
  const Ran ran =
      run_always(server.address(), compile(source("train_meter")), {ours, "500"}, sharing({ours}));
  EXPECT_EQ(ran.out, native("train_meter", {gccs, "500"}).out);
  EXPECT_TRUE(read_file(ours) == read_file(gccs));
  EXPECT_EQ(ran["train"].offloaded_calls, 1);
  EXPECT_EQ(ran.fallbacks(), 0);
}

}  // namespace
}  // namespace ferry::test
