# What both dialects share.
add_library(ferry_translate STATIC counted_loops.cpp dead_code.cpp dialect.cpp ir_builder.cpp)
target_link_libraries(ferry_translate PUBLIC ferry_module)
ferry_embed(ferry_translate operators.h operators)
ferry_embed(ferry_translate simd_operators.h simd_operators)
