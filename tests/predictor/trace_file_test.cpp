// Traces as monitoring tools and spreadsheets export them.
#include "predictor/traces/trace_file.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "common/base/error.hpp"

namespace ferry::predictor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

std::vector<float> samples_in(std::string_view text, const TraceFormat& format = {}) {
  return parse_trace("t.csv", text, format).samples;
}

std::string complaint_about(std::string_view text, const TraceFormat& format = {}) try {
  parse_trace("t.csv", text, format).latest();
  return "none";
} catch (const Error& error) {
  return error.what();
}

TEST(TraceFile, AllFormsReadAlike) {
  for (const char* text : {
           "12.5\n7\n30.25\n9",
           "cpu\r\n12.5\r\n\r\n7\r\n30.25\r\n9\r\n",
           "\xef\xbb\xbf"
           "12.5\r7\r30.25\r9\r",
           "cpu\n12,5\n7\n30,25\n9,0\n",
           "12.5 %\n7 %\n30.25 %\n9 %\n",
           "0,12.5\n1,7\n2,30.25\n3,9\n",
           "1700000000 12.5\n1700000060   7\n1700000120 30.25\n1700000180 9\n",
           "value,epoch\n12.5,1700000000000\n7,1700000001000\n30.25,1700000002000\n9,1700000003000",
           "sep=;\nZeit;Last\n31.01.2024 23:58;12,5\n31.01.2024 23:59;7\n;\n01.02.2024 "
           "00:00;30,25\n"
           "01.02.2024 00:01;9\n",
           "Host report\nRows,4\n\ntime,host,cpu\n,,%\n23:59:58,a,12.5\n23:59:59,a,7\n# restart\n"
           "00:00:00,a,30.25\n00:00:01,a,9\nAverage:,a,14.7\n",
           "\"Time\",\"a,b\"\n\"2024-01-01T00:00:03.5Z\",\"9\"\n\"2024-01-01T00:00:02.5Z\",\"30,"
           "25\"\n"
           "\"2024-01-01T00:00:01.5Z\",\"7\"\n\"2024-01-01T00:00:00.5Z\",\"12,5\"\n",
           "2024-10-27T02:30:00+02:00,12.5\n2024-10-27T02:45:00+02:00,7\n"
           "2024-10-27T02:00:00+01:00,30.25\n2024-10-27T02:15:00+01:00,9\n",
           "date\ttime\tmemory\tCPU\n1/2/24\t11:58 PM\t3\t12.5\n1/2/24\t11:59 PM\t8\t7\n"
           "2/2/24\t12:00 AM\t1\t30.25\n2/2/24\t12:01 AM\t4\t9\n",
       }) {
    SCOPED_TRACE(text);
    EXPECT_THAT(samples_in(text), ElementsAre(12.5, 7, 30.25, 9));
  }
}

TEST(TraceFile, ShortGapsHoldTheLastValueAndLongOnesBreakTheTrace) {
  const Trace trace = parse_trace(
      "t.csv",
      "time,cpu\n10:00,\n10:01,1\n10:02,NaN\n10:03,2\n10:06,3\n10:07,4\n10:20,5\n10:21,6\n");
  EXPECT_THAT(trace.samples, ElementsAre(1, 1, 2, 2, 2, 3, 4, IsNan(), 5, 6));
  EXPECT_EQ(trace.filled, 3);
  EXPECT_EQ(trace.step, 60);
  EXPECT_THAT(samples_in("3\nN/A\n1\n"), ElementsAre(3, 3, 1));
}

TEST(TraceFile, AColumnIsChosenByHeadingOrNumber) {
  const char* text = "n,user,system\n1,5,9\n2,3,1\n3,8,2\n";
  EXPECT_THAT(complaint_about(text),
              HasSubstr("t.csv, line 1: it is ambiguous which column is the load: 2 (\"user\"), "
                        "3 (\"system\"); choose one with --column"));
  EXPECT_THAT(samples_in(text, {"System"}), ElementsAre(9, 1, 2));
  EXPECT_THAT(samples_in(text, {"2"}), ElementsAre(5, 3, 8));
  EXPECT_THAT(complaint_about(text, {"idle"}), HasSubstr("there is no column \"idle\""));
  EXPECT_THAT(complaint_about("12,5\n7,9\n30,2\n"), HasSubstr("--separator ';'"));
  EXPECT_THAT(samples_in("12,5\n7,0\n30,25\n", {"", ';'}), ElementsAre(12.5, 7, 30.25));
}

TEST(TraceFile, NamesTheLineAndTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "line 1: the file is empty"},
      {"time,cpu\n", "line 1: there is no column of numbers"},
      {"cpu\n1\n\n2\n", "line 4: the trace is too short: it ends after 2 samples"},
      {"1\n2\nhigh\x1b\n4\n", R"(line 3: "high\x1b" is not a number)"},
      {"1\n2\n" + std::string(39, 'x') + "\xc3\xa9\n4\n", "x...\" is not a number"},
      {"1\n2\ninf\n4\n", "line 3: \"inf\" is not a number"},
      {"cpu\n#DIV/0!\n2\n3\n4\n", "line 2: \"#DIV/0!\" is not a number"},
      {"0,x\n1,5\n2,3\n3,4\n", "line 1: \"x\" is not a number"},
      {"1700000000,\n1700000060,\n", "there are times but no loads"},
      {"1\n-1\n4\n", "line 2: \"-1\" is not a load"},
      {"t;cpu\n1;950\n2;1,250\n3;800\n", "line 3: the comma in \"1,250\" is ambiguous"},
      {"10:00,1\n10:01,2\nnoon,3\n10:03,4\n", "line 3: \"noon\" is not a time"},
      {"10:00,1\n10:00,2\n10:01,3\n10:01,4\n", "line 2: its time repeats"},
      {"1\n\"2\n3\n4\n", "line 2: a quotation mark is never closed"},
      {std::string("\xff\xfe"
                   "1\0\n\0",
                   6),
       "not UTF-8"},
      {"1" + std::string(5000, ',') + "1", "line 1: more than 4096 columns"},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_THAT(complaint_about(text), HasSubstr(expected));
  }
}

TEST(TraceFile, MangledFilesGiveLoadsOrAMessage) {
  std::mt19937 random(7);
  const std::string_view pieces = "0123456789,;.\t\n\r\" -:#e%/";
  for (int round = 0; round < 1500; ++round) {
    std::string text = "time,cpu\n2024-01-01 10:00,1.5\n2024-01-01 10:01,2\n2024-01-01 10:02,7\n";
    for (int edits = round % 12; edits >= 0; --edits) {
      text.replace(random() % text.size(), random() % 4, 1, pieces[random() % pieces.size()]);
    }
    SCOPED_TRACE(text);
    try {
      for (const float load : samples_in(text)) EXPECT_FALSE(load < 0 || std::isinf(load));
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("t.csv, line "));
    }
  }
}

TEST(TraceFile, ReadsWhatItWrites) {
  EXPECT_THAT(samples_in(to_csv({"t", {0.25, 0.5, NAN, 1, 0}})),
              ElementsAre(0.25, 0.5, IsNan(), 1, 0));
}

}  // namespace
}  // namespace ferry::predictor
