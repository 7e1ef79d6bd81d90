find_library(FERRY_LZ4 liblz4.a REQUIRED)

# What device and server share.
add_library(ferry_wire STATIC address.cpp channel.cpp dialer.cpp patch.cpp wire.cpp)
ferry_proto(ferry_wire wire.proto)
target_link_libraries(ferry_wire PUBLIC ferry_module PRIVATE ${FERRY_LZ4})

add_library(ferry_tls STATIC tls.cpp)
target_link_libraries(ferry_tls PUBLIC ferry_module PRIVATE ferry_sha256 ${CMAKE_DL_LIBS})
target_compile_options(ferry_tls PRIVATE ${FERRY_SMALL})

add_library(ferry_offload STATIC
  backoff.cpp candidate.cpp costs_file.cpp courier.cpp decision.cpp engine.cpp exchange.cpp gatekeeper.cpp
  history.cpp itinerary.cpp journal.cpp link.cpp local_server.cpp offloader.cpp report.cpp
  tracker.cpp upload.cpp)
target_sources(ferry_offload PRIVATE
  load_news.cpp lookout.cpp memory_gauge.cpp page_sample.cpp server_load.cpp transfer_estimate.cpp)
target_link_libraries(ferry_offload PUBLIC ferry_wire ferry_interpreter ferry_profile ferry_sha256)
target_link_libraries(ferry_offload PUBLIC ferry_local_socket ferry_tls)
set_source_files_properties(costs_file.cpp report.cpp dialer.cpp PROPERTIES COMPILE_OPTIONS -Os)
