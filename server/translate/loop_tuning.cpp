#include "server/translate/loop_tuning.hpp"
namespace ferry::ir {
void tune_loops(Function&) {}
}  // namespace ferry::ir
