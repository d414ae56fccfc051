# The QDR study's measurements with their predictions, and below them the ratio of the two.

names = 'switch-sorted given shuffled worst-case'
do for [i = 1:4] {
  set linetype i linecolor rgb word('#0072B2 #555555 #E69F00 #D55E00', i) linewidth 1.6 pointtype int(word('7 4 5 9', i)) pointsize 0.8
}
only(i, value) = strcol(1) eq word(names, i) ? value : NaN
set datafile missing NaN
set border 3 linecolor rgb '#555555'
set tics nomirror out textcolor rgb 'black'
set grid ytics linetype -1 linecolor rgb '#E4E4E4'
set xrange [0:150]
set xtics 18
set lmargin 9
set multiplot

set origin 0, 0.34
set size 1, 0.66
set title 'Alltoall on a QDR cluster: measured by Joerg S. in 2015 (points), and predicted (lines)'
set ylabel 'Throughput per node (GB/s)'
set yrange [0:3.5]
set key bottom right Left reverse samplen 1 maxrows 2
plot for [i = 1:4] rows using 2:(only(i, $4)) with lines linetype i notitle, \
     for [i = 1:4] rows using 2:(only(i, $3)) with points linetype i title word(names, i)

set origin 0, 0
set size 1, 0.36
unset title
unset key
set xlabel 'Nodes'
set ylabel 'Predicted / measured'
set yrange [0.85:1.15]
set ytics 0.1
plot 1 linecolor rgb '#555555', for [i = 1:4] rows using 2:(only(i, $4 / $3)) with points linetype i
