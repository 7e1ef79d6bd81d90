// The least that a program can do, for measuring the start of the VM.
#include <stdio.h>

int main(void) { puts("hello, world"); }
