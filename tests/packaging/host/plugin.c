// A plugin that only says that it has been loaded.
#include <ferry/embed.h>

ferry_error* ferry_plugin_v1(ferry_imports* imports) {
  (void)imports;
  return ferry_error_new("the plugin was loaded");
}
