# Throughput against size, at the largest node count.

set title heading(sprintf('%d node%s', most_nodes, most_nodes == 1 ? '' : 's'))
set xlabel 'Buffer of one rank'
set logscale x 2
set xrange [(least_size < 1 ? 1 : least_size) / 2:(most_bytes < 1 ? 1 : most_bytes) * 2]
set xtics ()
do for [power = 0:40:most_bytes > 2.**15 * least_size ? 4 : most_bytes > 32 * least_size ? 2 : 1] {
  set xtics add (size_name(2.**power) 2.**power)
}
set ylabel rate_name
set yrange [0:ceiling(nodes_peak)]

x_of(row) = $1 == most_nodes && $4 > 0 ? $4 : NaN
y_at(time) = scale * column(rate) * $5 / time
y_predicted(row) = scale * $12
