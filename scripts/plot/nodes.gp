# Throughput against node count, at the largest size.

set title heading(size_name(most_size) . ' per rank')
set xlabel 'Nodes'
set xrange [0:most_nodes + 0.5 * node_step]
set xtics node_step
set ylabel rate_name
set yrange [0:ceiling(size_peak)]

# One node sends nothing over the network.
x_of(row) = $3 == most_size && (rate == 9 || $1 > 1) ? $1 : NaN
y_at(time) = scale * column(rate) * $5 / time
y_predicted(row) = scale * $12
