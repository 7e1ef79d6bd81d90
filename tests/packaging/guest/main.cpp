// The program of the project in this folder.
#include <cstdio>

extern "C" int sum_of_roots(int count);

int main() { std::printf("%d\n", sum_of_roots(1000)); }
