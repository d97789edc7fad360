foreach(folder common api session model stacks store)
  add_subdirectory(${folder})
endforeach()
