// The operations that accelerators get wrong, for arithmetic_check.cpp, which has them in the same
// order and defines Real, BITS and RESULTS.
#pragma OPENCL FP_CONTRACT OFF

kernel void probe(global const Real* operands, global Real* results) {
  const size_t item = get_global_id(0);
  const Real a = operands[3 * item], b = operands[3 * item + 1], c = operands[3 * item + 2];
  const long whole = BITS(a);
  global Real* out = results + RESULTS * item;
  *out++ = a + b;
  *out++ = a * b;
  *out++ = a * b + c;
  *out++ = a / b;
  *out++ = 1 / sqrt(a);
  *out++ = sqrt(a);
  *out++ = rint(a);
  *out++ = floor(a);
  *out++ = (Real)whole;
  *out++ = (Real)(ulong)whole;
  *out++ = (float)a;
}
