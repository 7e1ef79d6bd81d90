// A program cannot start another. These link, and give ENOSYS as their result.
#include <errno.h>
#include <signal.h>
#include <spawn.h>

#pragma clang diagnostic ignored "-Wunused-parameter"

#define IMPOSSIBLE(name, ...) \
  int posix_##name(__VA_ARGS__) { return ENOSYS; }

typedef posix_spawn_file_actions_t Actions;
typedef posix_spawnattr_t Attributes;

IMPOSSIBLE(spawn, pid_t* process, const char* path, const Actions* actions,
           const Attributes* attributes, char* const* arguments, char* const* variables)
IMPOSSIBLE(spawnp, pid_t* process, const char* name, const Actions* actions,
           const Attributes* attributes, char* const* arguments, char* const* variables)

IMPOSSIBLE(spawn_file_actions_init, Actions* actions)
IMPOSSIBLE(spawn_file_actions_destroy, Actions* actions)
IMPOSSIBLE(spawn_file_actions_addclose, Actions* actions, int fd)
IMPOSSIBLE(spawn_file_actions_adddup2, Actions* actions, int from, int to)
IMPOSSIBLE(spawn_file_actions_addopen, Actions* actions, int fd, const char* path, int flags,
           mode_t mode)

IMPOSSIBLE(spawnattr_init, Attributes* attributes)
IMPOSSIBLE(spawnattr_destroy, Attributes* attributes)
IMPOSSIBLE(spawnattr_setflags, Attributes* attributes, short flags)
IMPOSSIBLE(spawnattr_setpgroup, Attributes* attributes, pid_t group)
IMPOSSIBLE(spawnattr_setsigdefault, Attributes* attributes, const sigset_t* signals)
IMPOSSIBLE(spawnattr_setsigmask, Attributes* attributes, const sigset_t* signals)
