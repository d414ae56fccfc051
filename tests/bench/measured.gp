# Two machines' measurements with their predictions, and below them the ratio of the two.

names = 'ring-allgather Rabenseifner recursive-doubling'
do for [i = 1:3] {
  set linetype i linecolor rgb word('#0072B2 #E69F00 #D55E00', i) linewidth 1.6 pointtype int(word('7 5 9', i)) pointsize 0.9
}
only(i, value) = strcol(1) eq machine && strcol(2) eq word(names, i) ? value : NaN
set datafile missing NaN
set border 3 linecolor rgb '#555555'
set tics nomirror out textcolor rgb 'black'
set grid ytics linetype -1 linecolor rgb '#E4E4E4'
set xrange [16:2**30]
set xtics ('32 B' 32, '128 KiB' 2**17, '512 MiB' 2**29)
set logscale xy
set lmargin 10
set multiplot title 'Measured by PICO (points), and predicted (lines)'

do for [column = 0:1] {
  machine = word('mare_nostrum leonardo', column + 1)
  set origin 0.5 * column, 0.36
  set size 0.49, 0.58
  set title (column ? 'Leonardo, 512 nodes' : 'MareNostrum 5, 32 nodes')
  unset xlabel
  set ylabel 'Time (ms)' offset 1.5
  set yrange [0.005:10000]
  set ytics 10
  set key top left Left reverse samplen 1
  plot for [i = 1 + column:3] rows using 3:(only(i, $5 / 1e3)) with lines linetype i notitle, \
       for [i = 1 + column:3] rows using 3:(only(i, $4 / 1e3)) with points linetype i title word(names, i)

  set origin 0.5 * column, 0
  set size 0.49, 0.38
  unset title
  unset key
  set xlabel 'Buffer of one rank'
  set ylabel 'Ratio'
  set yrange [0.25:4]
  set ytics (0.25, 0.5, 1, 2, 4)
  plot 1 linecolor rgb '#555555', for [i = 1 + column:3] rows using 3:(only(i, $5 / $4)) with linespoints linetype i
}
