# Time against node count, at the smallest size.

set title heading(size_name(least_size) . ' per rank, or one element per peer')
set xlabel 'Nodes'
set xrange [0:most_nodes + 0.5 * node_step]
set xtics node_step
set ylabel 'Time (µs)'
set yrange [0:*]

line_rate = 0
x_of(row) = $3 == least_size ? $1 : NaN
y_at(time) = time
y_predicted(row) = $11
