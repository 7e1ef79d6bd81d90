// Clang renames a `main` with two parameters. Without one, the linker then misses it by its name.
int plain_main(int count, char** arguments) __asm__("main");

__attribute__((weak)) int __main_argc_argv(int count, char** arguments) {
  return plain_main(count, arguments);
}
