// Goes before each workload's source, so that handwritten.cpp can replace its parallel function.
#pragma weak assign
#pragma weak matmul
#pragma weak convolve
#pragma weak binomial
#pragma weak black_scholes
#pragma weak step
