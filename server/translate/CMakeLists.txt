# What both dialects share.
add_library(ferry_translate STATIC counted_loops.cpp dead_code.cpp dialect.cpp ir_builder.cpp linear.cpp
            reach.cpp stream_code.cpp)
target_link_libraries(ferry_translate PUBLIC ferry_module)
ferry_embed(ferry_translate operators.h operators)
ferry_embed(ferry_translate simd_operators.h simd_operators)

# The C dialect and its compiler.
add_library(ferry_code_cache STATIC c_dialect.cpp code_cache.cpp loop_tuning.cpp rolling.cpp
            team_use.cpp)
target_link_libraries(ferry_code_cache PUBLIC ferry_translate
                      PRIVATE ferry_cache_folder ferry_lifeline ferry_sha256)
ferry_embed(ferry_code_cache native_abi.h native_abi)
ferry_embed(ferry_code_cache c_prelude.h c_prelude)
