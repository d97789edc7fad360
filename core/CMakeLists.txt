foreach(folder common api session model stacks place python signatures store)
  add_subdirectory(${folder})
endforeach()
