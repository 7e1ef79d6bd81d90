// Comes before any internal header of musl, and gives it the macros that it expects.
#pragma once

#define weak __attribute__((__weak__))
#define hidden __attribute__((__visibility__("hidden")))
#define weak_alias(old, name) extern __typeof(old) name __attribute__((__weak__, __alias__(#old)))
