// Ordinary C++, alone and inside regions: containers, strings, streams and virtual calls.
#include <algorithm>
#include <atomic>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace {

struct Shape {
  virtual ~Shape() = default;
  virtual int area() const = 0;
};

struct Square : Shape {
  explicit Square(int length) : side(length) {}
  int area() const override { return side * side; }
  int side;
};

std::atomic<int> alive = 0;

/// Notices a copy that was made or dropped without its constructor or destructor.
struct Counted {
  Counted() { ++alive; }
  Counted(const Counted& /*other*/) { ++alive; }
  ~Counted() { alive -= self == this ? 1 : 1000; }
  const Counted* self = this;
};

struct Farewell {
  ~Farewell() {
    if (ended++ != 0) std::cout << "a thread's object was destroyed twice\n";
  }
  int ended = 0;
};

const std::vector<int>& squares() {
  static const std::vector<int> table = [] {
    std::vector<int> values(2000);
    for (int i = 0; i < 2000; ++i) values[i] = i * i;
    return values;
  }();
  return table;
}

template <typename Number>
Number total(const std::vector<Number>& values) {
  Number sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (size_t i = 0; i < values.size(); ++i) sum += values[i];
  return sum;
}

#pragma omp declare reduction( \
        join : std::vector<int> : omp_out.insert(omp_out.end(), omp_in.begin(), omp_in.end()))

void in_regions() {
  std::vector<int> values(500), odd;
  const Counted counted;
  const std::string name = "a string too long to be stored in place";
#pragma omp parallel for firstprivate(counted, name)
  for (auto value = values.begin(); value < values.end(); ++value) {
    thread_local std::string scratch;
    thread_local Farewell farewell;
    scratch = name + "!";
    *value = squares()[value - values.begin()] + static_cast<int>(scratch.size());
  }
#pragma omp parallel for reduction(join : odd)
  for (int i = 0; i < 500; ++i) {
    if (values[i] % 2 != 0) odd.push_back(i);
  }
  std::atomic<size_t> letters = 0;
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 200; ++i) {
#pragma omp task firstprivate(counted, name) shared(letters) if (i % 3 != 0)
    letters += name.size();
#pragma omp task untied firstprivate(counted, name) shared(letters)
    {
      const Counted one, several[3];
      const std::string longer = name + name;
#pragma omp taskyield
      letters += longer.size();
    }
  }
  std::cout << total(values) << ' ' << total(odd) << ' ' << total(std::vector<double>(9, 0.5))
            << ' ' << letters << ' ' << alive << '\n';
}

void shares_ownership() {
  const auto owner = std::make_shared<Counted>();
  const std::weak_ptr<Counted> watcher = owner;
  std::vector<std::shared_ptr<Counted>> copies(20000);
  std::mutex mutex;
  std::vector<size_t> visited;
#pragma omp parallel for
  for (size_t i = 0; i < copies.size(); ++i) {
    copies[i] = i % 2 == 0 ? owner : std::weak_ptr(watcher).lock();
    if (i % 10 == 0) {
      const std::lock_guard guard(mutex);
      visited.push_back(i);
    } else if (i % 10 == 1) {
      const std::unique_lock guard(mutex);
      visited.push_back(i);
    }
  }
  std::cout << owner.use_count() << ' ' << visited.size() << ' ';
  const std::scoped_lock guard(mutex);
  const std::weak_ptr<Counted> expired = std::make_shared<Counted>();
  std::cout << (expired.lock() == nullptr) << ' ' << alive << '\n';
}

}  // namespace

int main() {
  std::vector<std::unique_ptr<Shape>> shapes;
  for (const int side : {3, 1, 2}) shapes.push_back(std::make_unique<Square>(side));
  std::sort(shapes.begin(), shapes.end(), [](auto& a, auto& b) { return a->area() < b->area(); });
  std::map<std::string, std::function<int()>> named;
  for (const auto& shape : shapes) {
    named["side " + std::to_string(dynamic_cast<Square&>(*shape).side)] = [&shape] {
      return shape->area();
    };
  }
  for (const auto& [name, area] : named) std::cout << name << ": " << area() << '\n';
  in_regions();
  shares_ownership();
}
