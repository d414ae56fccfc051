- topology: fabric
  cluster_default: true
  tree:
    switches:
      - {switch: spine, children: "leaf[0-1]"}
      - {switch: leaf0, nodes: &first ["n[0-3]", m1]}
      - {switch: leaf1, nodes: *first}
- topology: racks
  block:
    blocks:
      - {block: b1, nodes: "n[0-3]"}
