// Where each thread's `errno` lies.
#pragma once

typedef struct {
  _Alignas(64) int value;
} WorkerErrno;

extern WorkerErrno __ferry_errno[];
/// Only in a program with threads.
extern _Thread_local int* __ferry_errno_address;
