add_library(python_frames STATIC frames.c interpreter.c)
target_link_libraries(python_frames PUBLIC place)
