// The guest's tree of paths: the folders and files that were shared, and its working folder.
#include "vm/wasi/shares.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <climits>
#include <cstdlib>

#include "common/base/error.hpp"
#include "vm/wasi/failure.hpp"

namespace ferry::wasi {
namespace {

/// Every guest has these, since they reach nothing.
constexpr const char* harmless_devices[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/random",
                                            "/dev/urandom"};

/// `path` as Folder::path, by its text alone. It starts at `base` unless it is absolute.
std::string absolute_path(std::string base, std::string_view path) {
  if (path.starts_with('/')) base.clear();
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), name.size() + 1));
    if (name == "..") {
      if (!base.empty()) base.erase(base.rfind('/'));
    } else if (!name.empty() && name != ".") {
      base.append("/").append(name);
    }
  }
  return base;
}

/// The host's path without links, as Folder::path. Nothing, with errno, if there is no such file.
std::optional<std::string> real_path(const std::string& path) {
  char real[PATH_MAX];
  if (::realpath(path.c_str(), real) == nullptr) return std::nullopt;
  return absolute_path("", real);
}

std::string or_root(const std::string& path) { return path.empty() ? "/" : path; }

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : or_root(path.substr(0, slash));
}

std::string name_in_guest(const std::string& host_path, const std::string& guest_path) {
  return guest_path.empty() ? host_path : guest_path;
}

bool is_current_folder(const std::string& name) { return absolute_path("/.", name) == "/."; }

/// A guest starts where Ferry runs, if a relative name or a shared folder reaches that place.
std::string choose_working_folder(const WasiOptions& options) {
  const std::string here = real_path(".").value_or("");
  std::string chosen;
  for (const SharedDevice& device : options.devices) {
    if (!name_in_guest(device.host_path, device.guest_path).starts_with('/')) chosen = here;
  }
  for (const SharedFolder& folder : options.folders) {
    const std::string name = name_in_guest(folder.host_path, folder.guest_path);
    if (is_current_folder(name)) return real_path(folder.host_path).value_or("");
    const bool holds_it = name == folder.host_path && is_within(here, absolute_path("", name));
    if (holds_it || !name.starts_with('/')) chosen = here;
  }
  return chosen;
}

/// Whether the host's absolute `path`, or a link on its way, leads through a writable share.
bool guest_can_redirect(const std::vector<Share>& shares, const std::string& path, int links = 0) {
  constexpr int most_links = 40;
  for (size_t slash = 0; slash != std::string::npos; slash = path.find('/', slash + 1)) {
    const auto folder = real_path(or_root(path.substr(0, slash)));
    if (!folder || links > most_links) return true;
    for (const Share& share : shares) {
      const bool is_writable = share.kind == Share::Kind::folder && !share.read_only;
      if (is_writable && is_within(*folder, share.host_path)) return true;
    }
    char target[PATH_MAX] = "";
    const std::string entry = path.substr(0, path.find('/', slash + 1));
    if (::readlink(entry.c_str(), target, sizeof target - 1) <= 0) continue;
    const std::string next = target[0] == '/' ? target : *folder + '/' + target;
    if (guest_can_redirect(shares, next, links + 1)) return true;
  }
  return false;
}

}  // namespace

void Shares::open(const WasiOptions& options, FileTable& files, Hints& hints) {
  first_working_folder_ = choose_working_folder(options);
  for (const char* path : harmless_devices) {
    shares_.push_back({Share::Kind::file, false, path, path, nullptr});
  }
  for (const SharedFolder& folder : options.folders) {
    add(folder.host_path, folder.guest_path, folder.read_only, false);
  }
  for (const SharedDevice& device : options.devices) {
    add(device.host_path, device.guest_path, false, true);
    const std::string path = device.host_path.starts_with('/')
                                 ? device.host_path
                                 : real_path(".").value_or("") + '/' + device.host_path;
    if (!guest_can_redirect(shares_, path)) shares_.back().linked_path = path;
  }

  const Share* top = share_of("");
  const auto root = std::make_shared<const Folder>(
      top != nullptr ? Folder{nullptr, "", top->descriptor, top->read_only} : Folder{});
  // No walk reaches this name, but it makes the working folder one that leads to a share.
  shares_.push_back({Share::Kind::folder, true, first_working_folder_ + "/.", "", nullptr});
  const auto folder_at = [&](const std::string& path) {
    return resolve_among(shares_, root, path + "/", LastComponent::followed).folder;
  };
  working_folder = folder_at(first_working_folder_);

  const Share* share = &shares_[std::size(harmless_devices)];
  for (auto folder = options.folders.begin(); folder != options.folders.end(); ++folder, ++share) {
    if (share->kind != Share::Kind::folder) continue;
    OpenFile file(Descriptor(
        checked(::openat(share->descriptor->get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC))));
    file.inherited_rights = rights::all;
    file.is_changeable = !share->read_only;
    if (share->read_only) file.rights &= ~rights::set_times;
    file.folder = std::make_shared<const Folder>(Folder{folder_at(share->guest_path)->parent,
                                                        share->guest_path, share->descriptor,
                                                        share->read_only});
    // A plain guest works in "/", and some find no relative path under the name ".".
    const std::string name = name_in_guest(folder->host_path, folder->guest_path);
    file.preopen_name = preopen_names_.emplace_back(is_current_folder(name) ? "/" : name);
    files.add(std::move(file), FileTable::first_ordinary);
  }
  report_overlaps(hints);
}

void Shares::add(const std::string& host_path, const std::string& guest_path, bool read_only,
                 bool is_device) {
  const std::string failure =
      (is_device ? "cannot share the device " : "cannot share the folder ") + host_path;
  const auto real = real_path(host_path);
  struct stat status = {};
  if (!real || ::stat(host_path.c_str(), &status) != 0) fail_errno(failure);
  const bool is_folder = S_ISDIR(status.st_mode);
  if (is_folder && is_device) fail_errno(failure, EISDIR);
  const std::string place =
      absolute_path(first_working_folder_, name_in_guest(host_path, guest_path));
  if (!is_folder && (place.empty() || place == first_working_folder_)) fail_errno(failure, ENOTDIR);
  const int folder = ::open((is_folder ? host_path : folder_of(*real)).c_str(),
                            (is_folder ? O_RDONLY : O_PATH) | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) fail_errno(failure);
  const auto file_kind = is_device ? Share::Kind::device : Share::Kind::file;
  shares_.push_back({is_folder ? Share::Kind::folder : file_kind, read_only, place, *real,
                     std::make_shared<const Descriptor>(folder)});
}

const Share* Shares::share_of(const std::string& guest_path) const {
  const Share* found = nullptr;
  for (const Share& share : shares_) {
    if (!is_within(guest_path, share.guest_path)) continue;
    if (found == nullptr || share.guest_path.size() >= found->guest_path.size()) found = &share;
  }
  return found;
}

void Shares::report_overlaps(Hints& hints) const {
  for (const Share& one : shares_) {
    for (const Share& other : shares_) {
      if (!one.descriptor || !other.descriptor) continue;
      std::string text;
      if (&one < &other && one.guest_path == other.guest_path && one.host_path != other.host_path) {
        text = or_root(other.host_path) + " hides " + or_root(one.host_path) +
               ": both are shared as " + or_root(one.guest_path) + ".";
      } else if (one.read_only && !other.read_only && is_within(one.host_path, other.host_path)) {
        text = or_root(one.host_path) + " is not protected by --dir-ro: the program may write to " +
               or_root(other.host_path) + ", which holds it.";
      }
      if (!text.empty()) hints.give(text, text);
    }
  }
}

void Shares::report_to_plain_guest(Hints& hints) const {
  std::vector<std::string> places;
  for (const std::string& name : preopen_names_) {
    const std::string place = absolute_path("", name);
    if (std::ranges::find(places, place) != places.end()) {
      hints.give("clash " + place, "This module sees two folders as " + or_root(place) +
                                       ", and finds only one. Rename the other with "
                                       "--dir HOST::GUEST, or build with ferry cc.");
    }
    places.push_back(place);
  }
  for (const Share& share : shares_) {
    if (share.kind == Share::Kind::folder || !share.descriptor) continue;
    hints.give("single files", "This module cannot open the single file " + share.guest_path +
                                   ". Share its folder, or build with ferry cc.");
  }
}

void Shares::suggest_flag(Hints& hints, const Folder& start, const std::string& path,
                          const std::string& reached, bool writes, bool creates) const {
  if (!hints.wanted()) return;
  // What the path would mean to a native program.
  std::string guest = absolute_path(start.path, path);
  std::string host = or_root(guest);
  if (const Share* share = share_of(guest)) {
    // A link has led out of the share.
    const auto real = real_path(share->host_path + guest.substr(share->guest_path.size()));
    if (!real) return;
    host = or_root(*real);
    guest = or_root(absolute_path("", reached));
  } else {
    if (!path.starts_with('/') && start.path == first_working_folder_) host = path;
    guest = host;
  }

  struct stat status = {};
  const bool exists = ::stat(host.c_str(), &status) == 0;
  if (!exists && !(creates && ::access(folder_of(host).c_str(), W_OK) == 0)) return;
  const bool is_device = exists && S_ISCHR(status.st_mode);
  if (!exists || (!is_device && !S_ISDIR(status.st_mode))) {
    host = folder_of(host);
    guest = folder_of(guest);
  }
  const char* option = is_device ? "--device " : writes ? "--dir " : "--dir-ro ";
  const std::string flag = option + host + (guest == host ? "" : "::" + guest);
  hints.give(flag, "The program cannot reach " + path + ": " + flag + " would allow it.");
}

void Shares::suggest_writing(Hints& hints, const std::string& guest_path) const {
  const Share* share = share_of(guest_path);
  if (share == nullptr) return;
  const std::string host = or_root(share->host_path);
  hints.give("write " + host,
             "The program cannot change " + host + ": --dir in place of --dir-ro would allow it.");
}

}  // namespace ferry::wasi
