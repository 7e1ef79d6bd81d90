find_package(CLI11 REQUIRED)
# Debian's CMake package for it names files that it does not install.
find_library(FERRY_XGBOOST xgboost REQUIRED)

add_library(ferry_calibration STATIC boosting.cpp cases.cpp findings.cpp surveyor.cpp training.cpp)
target_link_libraries(ferry_calibration PUBLIC ferry_schedule PRIVATE ${FERRY_XGBOOST})
# XGBoost and the programs that are measured take all the time.
target_compile_options(ferry_calibration PRIVATE -O1)

# The profile names its sources, and must not name the checkout.
file(GLOB corpus RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS corpus/*.c)
add_custom_command(OUTPUT ${FERRY_PRIVATE_DIR}/corpus.wasm
  COMMAND ferry-cc -O2 ${corpus} -o ${FERRY_PRIVATE_DIR}/corpus.wasm
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ferry-cc ferry-pass ${corpus} corpus/corpus.h corpus/kernels.def)

add_executable(ferry-calibrate main.cpp ${FERRY_PRIVATE_DIR}/corpus.wasm)
target_link_libraries(ferry-calibrate PRIVATE ferry_calibration ferry_module CLI11::CLI11)
target_compile_options(ferry-calibrate PRIVATE -O0)
add_dependencies(ferry-calibrate ferry ferry-serve)
