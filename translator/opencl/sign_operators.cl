// Replaces the operators that may change only a float's sign. A GPU's own instructions for them
// give any NaN for a NaN. The masks are hidden, or its compiler would choose those after all.
// clang-format off

#undef F32_NEG
#undef F32_ABS
#undef F64_NEG
#undef F64_ABS
#define F32_NEG(r, a) r = AS_F32(AS_U32(a) ^ HIDDEN(u32, 0x80000000))
#define F32_ABS(r, a) r = AS_F32(AS_U32(a) & HIDDEN(u32, 0x7fffffff))
#define F64_NEG(r, a) r = AS_F64(AS_U64(a) ^ HIDDEN(u64, 0x8000000000000000))
#define F64_ABS(r, a) r = AS_F64(AS_U64(a) & HIDDEN(u64, 0x7fffffffffffffff))
