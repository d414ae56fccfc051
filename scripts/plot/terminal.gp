# Opens `picture`, as PNG or SVG by its name.

set encoding utf8
if (picture[strlen(picture) - 2:*] eq 'svg') {
  set terminal svg size 760, 520 font 'Helvetica,14' noenhanced background 'white'
} else {
  set terminal pngcairo size 1520, 1040 font 'Helvetica,11' fontscale 2 linewidth 2 pointscale 2 noenhanced
}
set output picture
