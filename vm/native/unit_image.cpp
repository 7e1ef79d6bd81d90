// Copies a unit's ELF segments, relocates them, and binds the functions that a C compiler may call.
#include "vm/native/unit_image.hpp"

#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

#ifdef __arm__
// Those of ARM's run-time ABI that clang calls. Their true types do not matter here.
// clang-format off
#define FERRY_ARM_HELPERS(EACH)                                                                \
  EACH(idiv) EACH(uidiv) EACH(idivmod) EACH(uidivmod) EACH(ldivmod) EACH(uldivmod) EACH(d2lz)  \
  EACH(d2ulz) EACH(f2lz) EACH(f2ulz) EACH(l2d) EACH(ul2d) EACH(l2f) EACH(ul2f) EACH(llsl)      \
  EACH(llsr) EACH(lasr)
// clang-format on
#define FERRY_DECLARE_HELPER(name) extern "C" void __aeabi_##name();
#define FERRY_LIST_HELPER(name) {"__aeabi_" #name, address_of(__aeabi_##name)},
FERRY_ARM_HELPERS(FERRY_DECLARE_HELPER)
#else
#define FERRY_ARM_HELPERS(EACH)
#endif

namespace ferry {
namespace {

#if defined(__x86_64__)
constexpr uint16_t elf_machine = EM_X86_64;
enum { relative = R_X86_64_RELATIVE, data = R_X86_64_GLOB_DAT, jump = R_X86_64_JUMP_SLOT };
#elif defined(__aarch64__)
constexpr uint16_t elf_machine = EM_AARCH64;
enum { relative = R_AARCH64_RELATIVE, data = R_AARCH64_GLOB_DAT, jump = R_AARCH64_JUMP_SLOT };
#else
constexpr uint16_t elf_machine = EM_ARM;
enum { relative = R_ARM_RELATIVE, data = R_ARM_GLOB_DAT, jump = R_ARM_JUMP_SLOT };
#endif

constexpr bool is_wide = sizeof(void*) == 8;
using Relocation = std::conditional_t<is_wide, ElfW(Rela), ElfW(Rel)>;
using Segment = ElfW(Phdr);

constexpr size_t largest_image = 1 << 30;

template <typename Function>
uintptr_t address_of(Function* function) {
  return reinterpret_cast<uintptr_t>(function);
}

uintptr_t find_helper(std::string_view name) {
  using Double = double(double);
  const std::pair<std::string_view, uintptr_t> helpers[] = {
      {"memcpy", address_of(::memcpy)}, {"memmove", address_of(::memmove)},
      {"memset", address_of(::memset)}, {"ceil", address_of<Double>(::ceil)},
      {"ceilf", address_of(::ceilf)},   {"floor", address_of<Double>(::floor)},
      {"floorf", address_of(::floorf)}, {"trunc", address_of<Double>(::trunc)},
      {"truncf", address_of(::truncf)}, {"rint", address_of<Double>(::rint)},
      {"rintf", address_of(::rintf)},   {"sqrt", address_of<Double>(::sqrt)},
      {"sqrtf", address_of(::sqrtf)},   {"strlen", address_of(::strlen)},
      {"raise", address_of(::abort)},   FERRY_ARM_HELPERS(FERRY_LIST_HELPER)};
  for (const auto& [known, address] : helpers) {
    if (known == name) return address;
  }
  fail("the compiled code calls {}, which Ferry does not provide", printable(name));
}

void require(bool sound) {
  if (!sound) fail("the compiled code is not a unit for this machine");
}

template <typename T>
T read_at(std::string_view bytes, size_t offset) {
  require(offset <= bytes.size() && sizeof(T) <= bytes.size() - offset);
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::string_view bytes_of(const Mapping& image) {
  return {reinterpret_cast<const char*>(image.data()), image.size()};
}

uintptr_t addend_of(const auto& relocation, uintptr_t in_place) {
  if constexpr (requires { relocation.r_addend; }) return relocation.r_addend;
  return in_place;
}

void relocate(const Mapping& image, const Segment& dynamic) {
  const std::string_view bytes = bytes_of(image);
  size_t tags[DT_NUM] = {};
  for (size_t at = 0; at < dynamic.p_filesz; at += sizeof(ElfW(Dyn))) {
    const auto entry = read_at<ElfW(Dyn)>(bytes, dynamic.p_vaddr + at);
    if (entry.d_tag >= 0 && entry.d_tag < DT_NUM) tags[entry.d_tag] = entry.d_un.d_val;
  }
  require(tags[DT_RELR] == 0);
  const auto apply = [&](size_t table, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(Relocation)) {
      const auto relocation = read_at<Relocation>(bytes, table + at);
      const uint64_t info = relocation.r_info;
      const uint64_t kind = is_wide ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
      if (kind == 0) continue;
      uintptr_t value = addend_of(relocation, read_at<uintptr_t>(bytes, relocation.r_offset));
      if (kind == relative) {
        value += address_of(image.data());
      } else {
        require(kind == data || kind == jump);
        const auto number = static_cast<size_t>(is_wide ? ELF64_R_SYM(info) : ELF32_R_SYM(info));
        const auto symbol = read_at<ElfW(Sym)>(bytes, tags[DT_SYMTAB] + number * sizeof(ElfW(Sym)));
        const std::string_view name =
            bytes.substr(std::min(bytes.size(), tags[DT_STRTAB] + symbol.st_name));
        value = find_helper(name.substr(0, name.find('\0')));
      }
      std::memcpy(image.data() + relocation.r_offset, &value, sizeof value);
    }
  };
  apply(tags[is_wide ? DT_RELA : DT_REL], tags[is_wide ? DT_RELASZ : DT_RELSZ]);
  apply(tags[DT_JMPREL], tags[DT_PLTRELSZ]);
}

void make_executable(const Mapping& image, const Segment& segment) {
  const auto page = static_cast<size_t>(::getpagesize());
  uint8_t* const start = image.data() + segment.p_vaddr / page * page;
  uint8_t* const end = image.data() + segment.p_vaddr + segment.p_memsz;
  __builtin___clear_cache(reinterpret_cast<char*>(start), reinterpret_cast<char*>(end));
  if (::mprotect(start, end - start, PROT_READ | PROT_EXEC) != 0) {
    fail_errno("the system does not let compiled code run");
  }
}

}  // namespace

UnitImage::UnitImage(std::string_view library) {
  const auto header = read_at<ElfW(Ehdr)>(library, 0);
  require(library.starts_with(ELFMAG) && header.e_machine == elf_machine &&
          header.e_ident[EI_CLASS] == (is_wide ? ELFCLASS64 : ELFCLASS32) &&
          header.e_type == ET_DYN);
  std::vector<Segment> segments;
  size_t size = 0;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = read_at<Segment>(library, header.e_phoff + i * sizeof(Segment));
    require(segment.p_vaddr <= largest_image && segment.p_memsz <= largest_image &&
            segment.p_filesz <= segment.p_memsz && segment.p_offset <= library.size() &&
            segment.p_filesz <= library.size() - segment.p_offset);
    size = std::max<size_t>(size, segment.p_vaddr + segment.p_memsz);
    segments.push_back(segment);
  }
  mapping_ = Mapping(size, PROT_READ | PROT_WRITE);
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    std::copy_n(library.data() + segment.p_offset, segment.p_filesz,
                mapping_.data() + segment.p_vaddr);
  }
  for (const Segment& segment : segments) {
    if (segment.p_type == PT_DYNAMIC) relocate(mapping_, segment);
  }
  for (const Segment& segment : segments) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
      make_executable(mapping_, segment);
    }
  }
  if (read_at<FerryUnit>(bytes_of(mapping_), header.e_entry).abi != FERRY_NATIVE_ABI) {
    fail("the compiled code is of another version of Ferry");
  }
  unit_ = reinterpret_cast<const FerryUnit*>(mapping_.data() + header.e_entry);
}

}  // namespace ferry
