// The databases of users and groups. A program finds only its own user and group in them.
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "compiler/guest/host.h"

enum { strings_size = 1024 };

struct account {
  char *name, *home, *shell, *group;
};

static char* next_string(char* text) { return text + strlen(text) + 1; }

/// Gives an error number. The name is null if the user has no entry.
static int load_account(struct account* account, char* buffer, size_t size) {
  const int error = REQUEST(account_get, ADDRESS(buffer), size);
  *account = (struct account){0};
  if (error != 0) return error == ENOENT ? 0 : error;
  account->name = buffer;
  account->home = next_string(account->name);
  account->shell = next_string(account->home);
  account->group = next_string(account->shell);
  return 0;
}

int getpwuid_r(uid_t user, struct passwd* entry, char* buffer, size_t size, struct passwd** found) {
  struct account account;
  const int error = load_account(&account, buffer, size);
  *found = account.name != NULL && user == getuid() ? entry : NULL;
  if (*found != NULL)
    *entry = (struct passwd){account.name, "x", user, getgid(), "", account.home, account.shell};
  return error;
}

int getpwnam_r(const char* name, struct passwd* entry, char* buffer, size_t size,
               struct passwd** found) {
  const int error = getpwuid_r(getuid(), entry, buffer, size, found);
  if (*found != NULL && strcmp(name, entry->pw_name) != 0) *found = NULL;
  return error;
}

int getgrgid_r(gid_t group, struct group* entry, char* buffer, size_t size, struct group** found) {
  static char* no_members[] = {NULL};
  struct account account;
  const int error = load_account(&account, buffer, size);
  *found = account.name != NULL && *account.group != '\0' && group == getgid() ? entry : NULL;
  if (*found != NULL) *entry = (struct group){account.group, "x", group, no_members};
  return error;
}

int getgrnam_r(const char* name, struct group* entry, char* buffer, size_t size,
               struct group** found) {
  const int error = getgrgid_r(getgid(), entry, buffer, size, found);
  if (*found != NULL && strcmp(name, entry->gr_name) != 0) *found = NULL;
  return error;
}

static struct passwd own_user;
static struct group own_group;
static char user_strings[strings_size], group_strings[strings_size];

struct passwd* getpwuid(uid_t user) {
  struct passwd* found;
  posix_result(getpwuid_r(user, &own_user, user_strings, sizeof user_strings, &found));
  return found;
}

struct passwd* getpwnam(const char* name) {
  struct passwd* found;
  posix_result(getpwnam_r(name, &own_user, user_strings, sizeof user_strings, &found));
  return found;
}

struct group* getgrgid(gid_t group) {
  struct group* found;
  posix_result(getgrgid_r(group, &own_group, group_strings, sizeof group_strings, &found));
  return found;
}

struct group* getgrnam(const char* name) {
  struct group* found;
  posix_result(getgrnam_r(name, &own_group, group_strings, sizeof group_strings, &found));
  return found;
}

int setgroups(size_t count, const gid_t* groups) {
  return (void)count, (void)groups, posix_result(EPERM);
}
int initgroups(const char* user, gid_t group) {
  return (void)user, (void)group, posix_result(EPERM);
}

int getlogin_r(char* buffer, size_t size) {
  char strings[strings_size];
  struct account account;
  const int error = load_account(&account, strings, sizeof strings);
  if (account.name == NULL) return error != 0 ? error : ENOENT;
  return strlcpy(buffer, account.name, size) < size ? 0 : ERANGE;
}

char* getlogin(void) {
  static char name[256];
  return posix_result(getlogin_r(name, sizeof name)) == 0 ? name : NULL;
}
