// The instruction that each frame of a backtrace points at.
#include "common/wasm/instruction_reader.hpp"
#include "tests/vm/interpreter/guest.hpp"

namespace ferry {
namespace {

std::string instructions_of_backtrace(const Thread& thread) {
  std::string text;
  for (const BacktraceFrame& frame : thread.backtrace().frames) {
    const Module& module = frame.instance->module();
    for (InstructionReader reader(module, frame.function); !reader.at_end();) {
      const Instruction instruction = reader.next();
      if (instruction.position == frame.offset) text += mnemonic(instruction.opcode);
    }
    text += ";";
  }
  return text;
}

TEST(BacktraceOffsets, LeadToTheInstructionThatTrappedAndToTheCallsAboveIt) {
  test::Guest guest(
      R"(
    (import "host" "fails" (func $fails)) (memory 1) (table funcref (elem $sums))
    (func $sums (param i32 i32) (result i32)
      (i32.store8 (local.get 1) (i32.const 1))
      (i32.div_u (i32.const 1) (i32.add (i32.load (local.get 0)) (local.get 1))))
    (func $points (param i32 i32) (result i32)
      (call_indirect (param i32 i32) (result i32) (local.get 0) (local.get 1) (i32.const 0)))
    (func $leaves (param i32 i32) (result i32) (return_call $points (local.get 0) (local.get 1)))
    (func $starts (param i32 i32) (drop (call $leaves (local.get 0) (local.get 1))))
    (func $asks (call $fails)))",
      {{"fails", test::host_action([](Thread& thread) { return thread.fail("no"); })}});
  EXPECT_EQ(guest.run("starts", 8, -1), Trap::memory_out_of_bounds);
  EXPECT_EQ(instructions_of_backtrace(guest.thread), "i32.store8;call_indirect;call;");
  EXPECT_EQ(guest.run("starts", -1, 0), Trap::memory_out_of_bounds);
  EXPECT_EQ(instructions_of_backtrace(guest.thread), "i32.load;call_indirect;call;");
  EXPECT_EQ(guest.run("starts", 8, 0), Trap::integer_divide_by_zero);
  EXPECT_EQ(instructions_of_backtrace(guest.thread), "i32.div_u;call_indirect;call;");
  EXPECT_EQ(guest.run("asks"), Trap::host_error);
  EXPECT_EQ(instructions_of_backtrace(guest.thread), ";call;");
}

}  // namespace
}  // namespace ferry
