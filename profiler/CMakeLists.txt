find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(ferry_profiler STATIC
  arithmetic.cpp atoms.cpp call_graph.cpp comparison.cpp context.cpp context_class.cpp effects.cpp
  embed.cpp evolution.cpp facts.cpp flow_graphs.cpp formula_text.cpp json_writer.cpp
  kernel_profile.cpp library.cpp memory_model.cpp operation_mix.cpp origins.cpp polynomial.cpp
  profiler.cpp program.cpp prover.cpp recurrence.cpp relevance.cpp roots.cpp solver.cpp
  source_name.cpp survey.cpp surveyor.cpp symbol_table.cpp table.cpp trip_count.cpp walker.cpp)
target_link_libraries(ferry_profiler PUBLIC ferry_profile PRIVATE nlohmann_json::nlohmann_json)

add_executable(ferry-profile main.cpp)
target_link_libraries(ferry-profile PRIVATE ferry_profiler CLI11::CLI11)
# Nothing in it is hot, and the command-line library is slow to optimise.
target_compile_options(ferry-profile PRIVATE -O0)
