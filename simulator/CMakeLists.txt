foreach(folder loader driver runtime libraries)
  add_subdirectory(${folder})
endforeach()
