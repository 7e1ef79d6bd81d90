// The source of classes.o: the std::mutex, file streams and `throw` of that release.
#include <fstream>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>

static struct {
  std::mutex mutex;
  int total = 0;
} shared;

std::shared_ptr<std::string> add_to_total(int number) {
  const std::lock_guard<std::mutex> lock(shared.mutex);
  if (number < 0) throw std::out_of_range("negative");
  return std::make_shared<std::string>(std::to_string(shared.total += number));
}

bool can_open(const std::string& path) {
  return std::filebuf().open(path, std::ios::in) != nullptr;
}
