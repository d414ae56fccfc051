# The pair matrix of fabric-isolate or of infer, as a share of the usual speed.

stats 'matrix.dat' using 0 nooutput
side = STATS_records - 1

set title 'Speed between pairs (% of the usual)'
set xlabel 'Receiver'
set ylabel 'Sender'
set size square
set xrange [-0.5:side - 0.5]
set yrange [side - 0.5:-0.5]
set cbrange [0:110]
set palette defined (0 '#4A1500', 50 '#D55E00', 80 '#F3C873', 95 '#F4F7FA', 110 '#DCE9F5')
set xtics rotate by 90 right scale 0
set ytics scale 0
small = side > 32 ? ',6' : ',10'
set xtics font small
set ytics font small
unset key
unset grid
plot 'matrix.dat' matrix rowheaders columnheaders using 1:2:3 with image pixels
