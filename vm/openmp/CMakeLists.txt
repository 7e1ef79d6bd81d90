add_library(ferry_openmp STATIC
  runtime.cpp shared_loop.cpp task.cpp task_queue.cpp task_scheduler.cpp team.cpp worker.cpp)
target_link_libraries(ferry_openmp PUBLIC Threads::Threads)
