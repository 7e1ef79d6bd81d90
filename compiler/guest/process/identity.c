// The process, its user and the device. They are Ferry's own, and the program cannot change them.
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "compiler/guest/process/facts.h"

int __original_uname(struct utsname* names);

/// For other runtimes, which tell of no process or user.
enum { lone_process = 42, nobody = 65534 };

pid_t getpid(void) { return fact_or(fact_process, lone_process); }
pid_t getppid(void) { return fact_or(fact_parent, 1); }
pid_t getpgrp(void) { return fact_or(fact_process_group, lone_process); }

static bool is_self(pid_t process) { return process == 0 || process == getpid(); }

pid_t getpgid(pid_t process) { return is_self(process) ? getpgrp() : posix_result(ESRCH); }
pid_t getsid(pid_t process) {
  return is_self(process) ? fact_or(fact_session, lone_process) : posix_result(ESRCH);
}

int setpgid(pid_t process, pid_t group) {
  if (!is_self(process)) return posix_result(ESRCH);
  return posix_result((group != 0 ? group : getpid()) == getpgrp() ? 0 : EPERM);
}

pid_t setsid(void) { return posix_result(EPERM); }

uid_t getuid(void) { return fact_or(fact_user, nobody); }
uid_t geteuid(void) { return getuid(); }
gid_t getgid(void) { return fact_or(fact_group, nobody); }
gid_t getegid(void) { return getgid(); }

int getgroups(int capacity, gid_t groups[]) {
  int count = 0;
  const int error =
      capacity < 0 ? EINVAL : REQUEST(groups_get, ADDRESS(groups), capacity, ADDRESS(&count));
  return error == 0 ? count : posix_result(error);
}

int setuid(uid_t user) { return posix_result(user == getuid() ? 0 : EPERM); }
int seteuid(uid_t user) { return setuid(user); }
int setgid(gid_t group) { return posix_result(group == getgid() ? 0 : EPERM); }
int setegid(gid_t group) { return setgid(group); }

int setreuid(uid_t real, uid_t effective) {
  if (real != (uid_t)-1 && setuid(real) != 0) return -1;
  return effective == (uid_t)-1 ? 0 : setuid(effective);
}

int setregid(gid_t real, gid_t effective) {
  if (real != (gid_t)-1 && setgid(real) != 0) return -1;
  return effective == (gid_t)-1 ? 0 : setgid(effective);
}

int uname(struct utsname* names) {
  __original_uname(names);
  REQUEST(host_name_get, ADDRESS(names->nodename), sizeof names->nodename);
  return 0;
}

int gethostname(char* buffer, size_t capacity) {
  struct utsname names;
  uname(&names);
  strncpy(buffer, names.nodename, capacity);
  return posix_result(strlen(names.nodename) < capacity ? 0 : ENAMETOOLONG);
}
