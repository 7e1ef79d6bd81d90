# A pass plugin fits one major version of LLVM, and guest code is built by that version's tools.
unset(FERRY_CLANG CACHE)  # An older build found another version.
unset(FERRY_LLVM_AR CACHE)
find_program(FERRY_CLANG clang-22 REQUIRED)
find_program(FERRY_LLVM_AR llvm-ar-22 REQUIRED)
find_path(FERRY_LLVM_INCLUDE llvm/Plugins/PassPlugin.h PATHS /usr/lib/llvm-22/include
          NO_DEFAULT_PATH REQUIRED)
find_path(FERRY_CLANG_INCLUDE clang/AST/StmtOpenMP.h PATHS /usr/lib/llvm-22/include
          NO_DEFAULT_PATH REQUIRED)

# The plugin's part in clang's front end is a unit of its own, as clang's names clash with LLVM's.
add_library(ferry-frontend OBJECT)
ferry_claim_sources(ferry-frontend frontend/*.cpp)
target_include_directories(ferry-frontend SYSTEM PRIVATE ${FERRY_CLANG_INCLUDE})
set_target_properties(ferry-frontend PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON
                      UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(ferry-frontend PRIVATE -O0 -fno-sanitize=all)

add_library(ferry-pass MODULE)
ferry_claim_sources(ferry-pass pass/*.cpp)
target_include_directories(ferry-pass SYSTEM PRIVATE ${FERRY_LLVM_INCLUDE})
target_compile_definitions(ferry-pass PRIVATE FERRY_VERSION="${PROJECT_VERSION}")
# LLVM's headers are slow to compile, so they are read once and not optimised. The plugin takes
# LLVM itself from the clang that loads it, which has no sanitizer.
set_target_properties(ferry-pass PROPERTIES PREFIX "" UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                      LIBRARY_OUTPUT_DIRECTORY ${FERRY_PRIVATE_DIR})
target_compile_options(ferry-pass PRIVATE -O0 -fno-sanitize=all)
target_link_libraries(ferry-pass PRIVATE ferry-frontend)
target_link_options(ferry-pass PRIVATE -fno-sanitize=all)

add_subdirectory(guest)

ferry_program(ferry-cc driver/*.cpp USES ferry_profiler OPTIONS -O0)
add_dependencies(ferry-cc ferry-pass ferry_guest)
