ferry_test(load_test SOURCES board_test.cpp cpu_meter_test.cpp LIBRARIES ferry_forecast_service)
ferry_test(load_simulation_test SOURCES simulation_test.cpp
  LIBRARIES ferry_offload ferry_referee ferry_traces)

ferry_test(forecast_service_test LABEL end_to_end SOURCES service_test.cpp
  LIBRARIES ferry_forecast_service)
if(TARGET ferry-predictor)
  add_dependencies(forecast_service_test ferry-predictor)
endif()
