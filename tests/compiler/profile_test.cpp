// Which functions keep their boundaries, and what the embedded profile knows of the source.
#include <algorithm>

#include "tests/compiler/compiled.hpp"

namespace ferry::test {
namespace {

using testing::ElementsAre;

std::set<std::string> candidates_of(const Profile& profile) {
  std::set<std::string> names;
  for (const FunctionProfile& function : profile.functions) {
    if (function.candidate) names.insert(function.name);
  }
  return names;
}

TEST(Boundaries, HeavyStaticFunctionsStayWholeAndLightOnesAreInlined) {
  const auto source = scratch_file("heavy.c", R"(
    #include <stdlib.h>
    static int cells[100];
    static int light(int x) { for (int i = 0; i < 4; i++) x = x * x + i; return x; }
    static inline int loops(int* seed, int n, int unused) {
      int x = *seed;
      for (int i = 0; i < n; i++) x = light(x);
      return x;
    }
    static int recurses(int n) { return n < 2 ? n : recurses(n - 1) + recurses(n - 2); }
    static int wraps(int n) { return recurses(n) ^ n; }
    static int compare(const void* a, const void* b) { return *(int*)a - *(int*)b; }
    static void sorts(void) { qsort(cells, 100, sizeof(int), compare); }
    int main(int argc, char** argv) {
      sorts();
      return loops(&argc, 100000, 3) + wraps(argc);
    })");
  for (const char* level : {"-O2", "-O3", "-Os"}) {
    const Profile profile = profile_of(compile(source, {level}));
    ASSERT_THAT(candidates_of(profile), ElementsAre("loops", "recurses", "sorts", "wraps"))
        << level;
    EXPECT_THAT(profile.find("loops")->parameter_names, ElementsAre("seed", "n", "unused"));
    EXPECT_EQ(profile.find("loops")->line, 5U);
  }
}

TEST(Boundaries, ACandidateIsNotCopiedForEachFunctionThatItIsPassed) {
  const Profile profile = profile_of(build("integrate.c", R"(
    #include <math.h>
    static double gauss(double x) { return exp(-x * x); }
    static double cubic(double x) { return x * x * x - x; }
    static double integrate(double (*f)(double), double a, double b, int n) {
      double sum = 0, step = (b - a) / n;
      for (int i = 0; i < n; i++) sum += f(a + (i + .5) * step);
      return sum * step;
    }
    int main(void) {
      return integrate(gauss, -4, 4, 2000000) + integrate(cubic, 0, 2, 2000000) +
             integrate(sin, 0, 3, 1000000);
    })"));
  EXPECT_EQ(std::ranges::count(profile.functions, "integrate", &FunctionProfile::name), 1);
  EXPECT_THAT(profile.find("integrate")->parameter_names, ElementsAre("f", "a", "b", "n"));
}

TEST(Boundaries, CppFunctionsHaveTheirSourceNames) {
  EXPECT_THAT(candidates_of(profile_of(build("names.cpp", R"(
    namespace geometry {
    struct Mesh {
      int seed;
      int area(int n) const { int x = seed; while (n--) x = x * x + n; return x; }
    };
    }
    template <typename T> T churn(T x, int n) { while (n--) x = x * x + 1; return x; }
    int main(int argc, char**) {
      auto local = [=](int n) { int x = argc; while (n--) x = x * x + 3; return x; };
      return geometry::Mesh{argc}.area(argc) + churn(1.5f, argc) + local(argc);
    })"))),
              ElementsAre("churn<float>", "geometry::Mesh::area", "main::lambda"));
}

TEST(Boundaries, ALambdaInARegionIsNamedAfterItsFunction) {
  EXPECT_THAT(candidates_of(profile_of(build("inner.cpp", R"(
    namespace grid {
    int cells[9];
    void fill(int n) {
      #pragma omp parallel for
      for (int i = 0; i < 9; i++) cells[i] = [](int x, int n) { while (n--) x *= x + 3; return x; }(i, n);
    }
    }
    int main(int argc, char**) { grid::fill(argc); return grid::cells[argc]; })"))),
              testing::Contains("grid::fill::lambda"));
}

TEST(Boundaries, ARegionInMainIsACandidateThatTakesScalarsByValue) {
  const auto module = build("region.c", R"(int main(int argc, char** argv) {
      double scale = argc * 0.5, sum = 0;
      #pragma omp parallel for reduction(+ : sum)
      for (int i = 0; i < argc; i++) sum += i * scale;
      return sum;
    })");
  const Profile profile = profile_of(module);
  ASSERT_THAT(candidates_of(profile), ElementsAre("main:3"));
  const FunctionProfile& region = *profile.find("main:3");
  EXPECT_EQ(region.enclosing, "main");
  EXPECT_THAT(region.parameter_names, ElementsAre("argc", "sum", "scale"));
  EXPECT_THAT(load_module(read_file(module))->type_of(region.index).parameters,
              ElementsAre(ValueType::i32, ValueType::i32, ValueType::f64));
}

TEST(Facts, GiveArraysTheirShapes) {
  const Profile profile = profile_of(build("grid.c", R"(
    typedef double Row[32];
    static Row grid[64];
    void relax(int n) { for (int i = 1; i < n; i++) grid[i % 64][i % 32] += grid[0][i % 31] + 1; }
    int main(int argc, char** argv) { relax(argc); return grid[argc][argc]; })"));
  const ContextObject& grid = profile.find("relax")->objects.at(0);
  EXPECT_EQ(grid.symbol, "grid");
  EXPECT_EQ(grid.element_size, 8U);
  EXPECT_THAT(grid.dimensions, ElementsAre(64, 32));
}

TEST(Facts, GivePointersTheSizeOfTheirTargets) {
  const Profile profile = profile_of(compile(source_path("tests/programs/nbody.c")));
  for (const char* name : {"step", "step:27"}) {
    const auto& objects = profile.find(name)->objects;
    const auto position = std::ranges::find(objects, "position", &ContextObject::via);
    ASSERT_NE(position, objects.end()) << name;
    EXPECT_EQ(position->element_size, 12U);
  }
}

TEST(Hints, PinPreferAndKeepPrivate) {
  const auto module = build("hints.c", R"(
    #include <ferry.h>
    #define CHURN(x) while (n-- > 0) x = x * x + 1; return x
    FERRY_PRIVATE static unsigned key;
    FERRY_PIN_TO_DEVICE static unsigned pinned(unsigned x) { return x + 1; }
    unsigned calls_pinned(unsigned x, int n) { x = pinned(x); CHURN(x); }
    unsigned uses_key(int n) { CHURN(key); }
    FERRY_PREFER_SERVER unsigned preferred(unsigned x, int n) { CHURN(x); }
    int main(int argc, char** argv) {
      return calls_pinned(argc, argc) + uses_key(argc) + preferred(argc, argc) == 0;
    })");
  const Profile profile = profile_of(module);
  EXPECT_THAT(candidates_of(profile), ElementsAre("preferred"));
  EXPECT_TRUE(profile.find("preferred")->prefers_server);
  EXPECT_THAT(imports_of(module, "ferry"), ElementsAre("keep_private", "release_private"));
  EXPECT_EQ(output_of_module(module), "");
}

TEST(Hints, APrivateVariableMayNotPutItsValueInTheModule) {
  const Finished finished =
      try_compiling("a.c", "#include <ferry.h>\nFERRY_PRIVATE int pin = 1234;");
  EXPECT_NE(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("'pin' has an initial value"));
}

}  // namespace
}  // namespace ferry::test
