foreach(folder driver runtime libraries)
  add_subdirectory(${folder})
endforeach()
