// C++ whose data lies behind containers, and whose callees are the library's.
#include <iostream>
#include <sstream>
#include <vector>

struct Series {
  std::vector<int> values;

  explicit Series(int n) : values(n) {
    for (int i = 0; i < n; i++) values[i] = i * i % 7;
  }
  int dot() const {
    int sum = 0;
    for (const int value : values) sum += value * value;
    return sum;
  }
};

std::string render(const std::vector<int>& values) {
  std::ostringstream text;
  for (const int value : values) text << value << ',';
  return text.str();
}

void show(const std::vector<int>& values) {
  for (const int value : values) std::cout << value;
}

int main(int argc, char**) {
  const Series series(argc);
  show(series.values);
  return series.dot() + static_cast<int>(render(series.values).size());
}
