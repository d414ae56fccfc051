# Draws one figure, whose variables and data fabricprobe-plot has set. Points are medians, with bars from the fastest to
# the slowest sample, and lines are predictions. With none, thin lines join the points.

do for [i = 1:traces] {
  set linetype i linecolor rgb colour[i] linewidth 1.6 pointtype int(word('13 7 4 5 9 11 6', look[i] % 7 + 1)) pointsize 0.85
  # Earlier runs have open symbols, which show around the last one's.
  if (age[i] > 0) { set linetype i pointtype int(word('6 2 1', age[i])) pointsize 1.6 }
}
ink = '#555555'
set border 3 linecolor rgb ink
set tics nomirror out textcolor rgb 'black'
set grid ytics linetype -1 linecolor rgb '#E4E4E4'
set key below Left reverse samplen 2 spacing 1.25 width -3 height 1
set errorbars small
set title heading
set xlabel x_name
set ylabel y_name

if (x_is_size) {
  set logscale x 2
  set xrange [least_x / 2:most_x * 2]
  set xtics ()
  do for [power = 0:40:most_x > 2.**15 * least_x ? 4 : most_x > 32 * least_x ? 2 : 1] {
    set xtics add (sprintf('%d %s', 2**(power % 10), word('B KiB MiB GiB TiB', power / 10 + 1)) 2.**power)
  }
} else {
  step = most_x <= 8 ? 1 : most_x <= 20 ? 2 : 2**ceil(log(most_x / 12.) / log(2))
  set xrange [0:most_x + 0.5 * step]
  set xtics step
}
if (y_is_logarithmic) {
  set logscale y
  set format y '%.10g'
} else {
  set yrange [0:1.1 * (most_y > line_rate ? most_y : line_rate > 0 ? line_rate : 1)]
}

marks(i) = sprintf('$measured%d', i)
model(i) = sprintf('$predicted%d', i)
any_measured = (sum [i = 1:traces] measured[i]) > 0
any_predicted = (sum [i = 1:traces] predicted[i]) > 0
plot for [k = 1:(line_rate > 0)] line_rate with lines dashtype (6, 4) linecolor rgb ink title 'line rate', \
     for [i = 1:traces * any_predicted] model(i) using 1:2 with lines linetype i notitle, \
     for [i = 1:traces * any_measured] marks(i) using 1:(predicted[i] ? NaN : $2) with lines linetype i linewidth 0.6 notitle, \
     for [i = 1:traces * !any_measured] model(i) using 1:2 with linespoints linetype i title label[i], \
     for [i = 1:traces * any_measured] marks(i) using 1:2:3:4 with yerrorbars linetype i notitle, \
     for [i = 1:traces * any_measured] marks(i) using 1:2 with points linetype i title label[i], \
     for [k = 1:any_predicted] keyentry with lines linecolor rgb ink linewidth 1.6 title prediction_name
