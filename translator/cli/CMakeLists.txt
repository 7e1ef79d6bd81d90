ferry_library(ferry_unit_builder unit_builder.cpp USES ferry_unit_writer)
ferry_program(ferry-compile *.cpp STATIC
  USES ferry_compile_tools ferry_pack ferry_unit_builder CLI11::CLI11 OPTIONS ${FERRY_SMALL})
