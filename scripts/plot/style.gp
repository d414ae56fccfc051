# What the figures of a sweep share. fabricprobe-plot first sets:
#   series, file[], label[]        the tables
#   subject, pacing, assumed       what was run, and whether its routes were assumed
#   measured, predicted            whether the tables hold any such figures
#   rate                           the column to draw: node_gbs, or busbw where nothing is known to leave a node
#   line_rate                      GB/s; zero if unknown
#   size_peak, nodes_peak          GB/s; the highest bar or prediction at the largest size, and at the most nodes
#   least_nodes, most_nodes, least_size, most_size, most_bytes

# Okabe and Ito's colours, which colour-blind readers can tell apart. An order keeps its colour from plot to plot,
# unless several series have the same order.
colours = '#009E73 #0072B2 #555555 #E69F00 #D55E00 #CC79A7 #56B4E9 #000000'
orders = 'best switch-sorted given shuffled worst-case'
place_of(name) = int(sum [k = 1:words(orders)] (name eq word(orders, k) ? k : 0))
plain = (sum [i = 1:series] (place_of(label[i]) > 0)) == series
do for [i = 1:series] {
  look = plain ? place_of(label[i]) : i
  set linetype i linecolor rgb word(colours, (look - 1) % 8 + 1) linewidth 1.6 \
      pointtype int(word('13 7 4 5 9 11 6', (look - 1) % 7 + 1)) pointsize 0.85
}
ink = '#555555'

set border 3 linecolor rgb ink
set tics nomirror out textcolor rgb 'black'
set grid ytics linetype -1 linecolor rgb '#E4E4E4'
set key below Left reverse samplen 2 spacing 1.25 width -3 height 1
set errorbars small

# A laboratory's rates would be all zeros in GB/s.
scale = (size_peak < 0.1 && nodes_peak < 0.1 && line_rate < 0.1) ? 1000 : 1
unit = scale == 1 ? 'GB/s' : 'MB/s'
if (rate == 9) { line_rate = 0 }
ceiling(peak) = 1.1 * scale * (peak > line_rate ? peak : line_rate > 0 ? line_rate : 1)
rate_name = (rate == 10 ? 'Throughput per node' : 'Bus bandwidth') . ' (' . unit . ')'

size_name(bytes) = bytes < 1024 ? sprintf('%g B', bytes) : gprintf('%.4g', bytes / 1024.**int(log(bytes + 0.5) / log(1024))) \
    . ' ' . word('KiB MiB GiB TiB', int(log(bytes + 0.5) / log(1024)))
heading(condition) = subject . ', ' . condition . (pacing eq 'lockstep' ? ', in lockstep' : '')
prediction_name = assumed ? 'predicted (assumed routes)' : 'predicted'
node_step = most_nodes <= 8 ? 1 : most_nodes <= 20 ? 2 : 2**ceil(log(most_nodes / 12.) / log(2))
