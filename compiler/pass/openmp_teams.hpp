// Lowers `target`, `teams` and `distribute`. The only device is the host, whose memory they share.
#pragma once

#include <llvm/IR/Module.h>

namespace ferry::pass {

/// A league is one team, which gets every iteration of a `distribute` and may share them among its
/// threads. But if the league only distributes a loop, and cannot ask about itself, it becomes a
/// parallel region in which each thread is a team.
void lower_teams(llvm::Module& module);

/// Moves the code of targets and leagues into the functions that they are written in, so that a
/// region inside is launched like any other. Their debug information must be gone.
void inline_targets(llvm::Module& module);

}  // namespace ferry::pass
