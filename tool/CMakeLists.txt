foreach(folder collector runner replay analysis sweep views cli)
  add_subdirectory(${folder})
endforeach()
