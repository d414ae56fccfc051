# Draws a figure that has defined x_of(row), y_at(time) and y_predicted(row). Points are medians, with bars from
# the fastest to the slowest sample, and lines are predictions. With none, thin lines join the points.

# Rows of other sizes or node counts are filtered out first, since they would break the lines. They are copied
# as text, because gnuplot drops a whole row in which it reads a NaN.
columns_from(n) = n > 12 ? '' : strcol(n) . ' ' . columns_from(n + 1)
do for [i = 1:series] {
  # A series may have no row in this figure, and gnuplot refuses a block with no line.
  eval sprintf('set print $series%d; print "#"; set print; set table $series%d append', i, i)
  plot file[i] using (columns_from(1)) with table if (x_of(0) == x_of(0))
}
unset table
rows(i) = sprintf('$series%d', i)

plot for [k = 1:(line_rate > 0)] scale * line_rate with lines dashtype (6, 4) linecolor rgb ink title 'line rate', \
     for [i = 1:series * predicted] rows(i) using (x_of(0)):(y_predicted(0)) with lines linetype i notitle, \
     for [i = 1:series * !predicted] rows(i) using (x_of(0)):(y_at($5)) with lines linetype i linewidth 0.6 notitle, \
     for [i = 1:series * !measured] rows(i) using (x_of(0)):(y_predicted(0)) with linespoints linetype i pointsize 0.5 title label[i], \
     for [i = 1:series * measured] rows(i) using (x_of(0)):(y_at($5)):(y_at($6)):(y_at($7)) with yerrorbars linetype i notitle, \
     for [i = 1:series * measured] rows(i) using (x_of(0)):(y_at($5)) with points linetype i title label[i], \
     for [k = 1:predicted] keyentry with lines linecolor rgb ink linewidth 1.6 title prediction_name
