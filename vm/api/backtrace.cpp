// Puts a trap's calls into words.
#include "vm/api/backtrace.hpp"

#include "common/dwarf/source_map.hpp"

namespace ferry {

void api::append_frames(Trapped& trapped, const Backtrace& backtrace) {
  if (trapped.omitted_frames != 0 || backtrace.frames.empty()) {
    trapped.omitted_frames += backtrace.frames.size() + backtrace.omitted;
    return;
  }
  // All the frames are of one program, and so of one module.
  const Module& module = backtrace.frames.front().instance->module();
  dwarf::SourceMap sources(module);
  for (const BacktraceFrame& frame : backtrace.frames) {
    // An exit is no failure, and should not wait for debugging information to be read.
    const uint32_t offset = trapped.cause == Trap::exit ? 0 : frame.offset;
    for (const auto& [inlined, place] : sources.frames_at(offset)) {
      trapped.backtrace.push_back(inlined.empty() ? module.function_name(frame.function)
                                                  : printable(inlined));
      trapped.places.push_back(printable(place));
    }
  }
  trapped.omitted_frames = backtrace.omitted;
}

std::string Trapped::backtrace_text() const {
  const auto line = [&](size_t frame) {
    const bool has_place = frame < places.size() && !places[frame].empty();
    return has_place ? backtrace[frame] + " at " + places[frame] : backtrace[frame];
  };
  std::string text;
  for (size_t first = 0, next = 0; first < backtrace.size(); first = next) {
    while (next < backtrace.size() && line(next) == line(first)) ++next;
    text += next - first == 1 ? fmt::format("  in {}\n", line(first))
                              : fmt::format("  in {} ({} times)\n", line(first), next - first);
  }
  if (omitted_frames != 0) text += fmt::format("  and {} more calls\n", omitted_frames);
  return text;
}

}  // namespace ferry
