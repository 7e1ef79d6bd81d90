// Prints the first line of the file of its argument, once and then again for each line of input.
#include <stdio.h>

int main(int argc, char** argv) {
  char line[64];
  do {
    FILE* file = fopen(argv[argc - 1], "r");
    if (file == NULL || fgets(line, sizeof line, file) == NULL) sprintf(line, "%m\n");
    if (file != NULL) fclose(file);
    fputs(line, stdout);
    fflush(stdout);
  } while (fgets(line, sizeof line, stdin));
}
