#include <pthread.h>
#include <stdio.h>

int part(int);
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

int main(void) { printf("%d\n", pthread_mutex_lock(&mutex) + part(21)); }
