# The sweeps look for fabricprobe-plot beside themselves, and it looks for its gnuplot files in ../share.
set(gnuplot_files plot/draw.gp plot/latency.gp plot/matrix.gp plot/nodes.gp plot/sizes.gp plot/style.gp plot/terminal.gp)
configure_file(plot/fabricprobe-plot ${PROJECT_BINARY_DIR}/bin/fabricprobe-plot COPYONLY)
foreach(file IN LISTS gnuplot_files)
  configure_file(${file} ${PROJECT_BINARY_DIR}/share/fabricprobe/${file} COPYONLY)
endforeach()

install(PROGRAMS plot/fabricprobe-plot TYPE BIN)
install(FILES plot/fabricprobe-plot.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${gnuplot_files} DESTINATION share/fabricprobe/plot)
install(FILES slurm/health-check.sbatch slurm/sweep.sbatch DESTINATION share/fabricprobe/slurm)
