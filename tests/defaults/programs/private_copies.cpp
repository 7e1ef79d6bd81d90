// Takes a secret into private memory by the route that its argument names, and then makes a call
// that has no use for it. The secret is the line on standard input and in the file `secret`.
#include <fcntl.h>
#include <ferry.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <string>

constexpr size_t length = 32;
FERRY_PRIVATE char key[64];
FERRY_PRIVATE wchar_t wide_key[64];
char public_copy[64];

struct Node {
  Node* next;
  unsigned value;
};

FERRY_PREFER_SERVER unsigned walk(Node* list, const char* scratch) {
  unsigned sum = scratch != nullptr;
  while (list != nullptr) {
    sum = sum * 31 + list->value;
    Node* next = list->next;
    delete list;
    list = next;
  }
  return sum;
}

/// Its frame lies where those of the routes were, and it writes none of it.
FERRY_PIN_TO_DEVICE unsigned walk_new_list() {
  char scratch[20000];
  Node* list = nullptr;
  for (unsigned i = 0; i < 200; ++i) list = new Node{list, i};
  return walk(list, scratch);
}

void read_into(char* to) { read(0, to, length); }

char* private_block() {
  char* block = static_cast<char*>(calloc(1, 40));
  ferry_keep_private(block, length);
  read_into(block);
  return block;
}

/// Each leaves the secret in `key`. Files stay open, so that their buffers are still in use.
const std::map<std::string, void (*)()> routes = {
    {"copied", [] { strcpy(public_copy, fgets(key, sizeof key, stdin)); }},
    {"fgets", [] { fgets(key, sizeof key, stdin); }},
    {"fopen", [] { fscanf(fopen("secret", "r"), "%40s", key); }},
    {"fdopen", [] { fread(key, 1, length, fdopen(open("secret", O_RDONLY), "r")); }},
    {"freopen", [] { fgets(key, sizeof key, freopen("secret", "r", stdin)); }},
    {"fclose",
     [] {
       FILE* file = fopen("secret", "r");
       fgets(key, sizeof key, file);
       fclose(file);
     }},
    {"setvbuf",
     [] {
       static char offered[BUFSIZ];
       setvbuf(stdin, offered, _IOFBF, sizeof offered);
       fgets(key, sizeof key, stdin);
     }},
    {"output",
     [] {
       read_into(key);
       printf("%s\n", key);
       std::cout << key << '\n';
       fprintf(stderr, "%s\n", key);
       fputs(key, fopen("copy", "w"));
       fgetc(fmemopen(key, length, "r"));
     }},
    {"cin", [] { std::cin.getline(key, sizeof key); }},
    {"fstream",
     [] {
       (new std::ifstream("secret"))->getline(key, sizeof key);
       *new std::ofstream("copy") << key;
       std::ofstream("closed") << key;
       (new std::wifstream("secret"))->getline(wide_key, 64);
     }},
    {"temporaries",
     [] {
       std::string line;
       std::getline(std::cin, line);
       std::istringstream(line).getline(key, sizeof key);
     }},
    {"stack",
     [] {
       char line[64] = {};
       read_into(line);
       memcpy(key, line, length);
     }},
    {"realloc",
     [] {
       char* block = private_block();
       for (const size_t size : {41, 5000, 5001, 100000, 64}) {
         block = static_cast<char*>(realloc(block, size));
         memcpy(key, block, length);
         if (size >= 2 * length) memcpy(block + size - length, key, length);
       }
     }},
    {"free",
     [] {
       char* block = private_block();
       memcpy(key, block, length);
       free(block);
     }},
    {"getline",
     [] {
       size_t size = 8;
       char* line = static_cast<char*>(malloc(size));
       ferry_keep_private(line, size);
       getline(&line, &size, stdin);
       memcpy(key, line, length);
     }},
};

int main(int, char** argv) {
  routes.at(argv[1])();
  const unsigned sum = walk_new_list();
  printf("%.32s %u\n", key, sum);
}
