# The built-in graphs; files.csv has their pinned addresses and checksums.
# `counts` is nodes, edges (arcs, if directed) without loops, features and classes, and is checked on every load; ~ is unknown.
# `parts` names two others: the graph is the first, with the fixed splits of the second.
# `has_direction`: it is undirected unless a suite says directed: true. `folder` holds its files, if not its name.
# OGB and GraphLand publish no checksums that we know, and OGB's `counts` have the edges as they are listed, with any loops and repeats.
# Unless an entry says otherwise: format npz, metric accuracy, features divided by their row sum.
cora: {format: planetoid, counts: [2708, 5278, 1433, 7], credit: &citation "Sen et al. 2008; Yang et al. 2016"}
citeseer: {format: planetoid, counts: [3327, 4552, 3703, 6], credit: *citation}
pubmed: {format: planetoid, counts: [19717, 44324, 500, 3], credit: *citation}
computers: {format: graphdata, counts: [13752, 245861, 767, 10], credit: &amazon "McAuley et al. 2015; Shchur et al. 2018"}
photo: {format: graphdata, counts: [7650, 119081, 745, 8], credit: *amazon}
chameleon: {counts: [2277, 31371, 2325, 5], credit: &wikipedia "Rozemberczki et al. 2021; Pei et al. 2020"}
squirrel: {counts: [5201, 198353, 2089, 5], credit: *wikipedia}
chameleon-directed: {counts: [2277, 36051, 2325, 5], directed: true, credit: &directed "Rozemberczki et al. 2021; Platonov et al. 2023"}
squirrel-directed: {counts: [5201, 216933, 2089, 5], directed: true, credit: *directed}
actor: {counts: [7600, 26659, 932, 5], credit: "Tang et al. 2009; Pei et al. 2020"}
texas: {counts: [183, 279, 1703, 5], credit: &webkb "CMU WebKB; Pei et al. 2020"}
cornell: {counts: [183, 277, 1703, 5], credit: *webkb}
cornell-2021: {format: geom-gcn, counts: [183, 277, 1703, 5], credit: *webkb}
cornell-2021-fixed: {parts: [cornell-2021, cornell], counts: [183, 277, 1703, 5], credit: *webkb}
wisconsin: {counts: [251, 450, 1703, 5], credit: *webkb}
chameleon-filtered: {counts: [890, 8854, 2325, 5], credit: &filtered "Rozemberczki et al. 2021; Platonov et al. 2023"}
squirrel-filtered: {counts: [2223, 46998, 2089, 5], credit: *filtered}
minesweeper: {counts: [10000, 39402, 7, 2], metric: roc_auc, normalize: none, credit: &platonov "Platonov et al. 2023"}
tolokers: {counts: [11758, 519000, 10, 2], metric: roc_auc, normalize: none, credit: *platonov}
roman-empire: {counts: [22662, 32927, 300, 18], normalize: none, credit: *platonov}
amazon-ratings: {counts: [24492, 93050, 300, 5], normalize: none, credit: *platonov}
questions: {counts: [48921, 153540, 301, 2], metric: roc_auc, normalize: none, credit: *platonov}
coauthor-cs: {format: graphdata, counts: [18333, 81894, 6805, 15], credit: &coauthor "Shchur et al. 2018"}
coauthor-physics: {format: graphdata, counts: [34493, 247962, 8415, 5], credit: *coauthor}
cornell5: {format: matlab, folder: facebook100, counts: [18660, 790777, 4735, 2], normalize: none, credit: &facebook "Traud et al. 2012; Lim et al. 2021"}
reed98: {format: matlab, folder: facebook100, counts: [962, 18812, 745, 2], normalize: none, credit: *facebook}
ogbn-arxiv: {format: ogb, counts: [169343, 1166243, 128, 40], has_direction: true, normalize: none, credit: &ogb "Hu et al. 2020; never loaded from the real archive"}
ogbn-products: {format: ogb, counts: [2449029, 61859140, 100, 47], normalize: none, credit: *ogb}
ogbn-proteins: {format: ogb, counts: [132534, 39561252, 8, 112], metric: roc_auc, normalize: none, credit: *ogb}
wikics: {format: wikics, counts: [~, ~, ~, ~], normalize: none, credit: "Mernyei and Cangea 2020; never loaded from the real file"}
penn94: {format: linkx, counts: [~, ~, ~, 2], normalize: none, credit: "Traud et al. 2012; Lim et al. 2021; never loaded from the real files"}
genius: {format: linkx, counts: [~, ~, ~, 2], metric: roc_auc, normalize: none, credit: "Lim et al. 2021; never loaded from the real files"}
hm-categories: {format: graphland, counts: [46563, ~, ~, ~], normalize: auto, credit: &graphland "Bazhenov et al. 2025; never loaded from the real archive"}
pokec-regions: {format: graphland, counts: [1632803, ~, ~, ~], has_direction: true, normalize: auto, credit: *graphland}
web-topics: {format: graphland, counts: [2890331, ~, ~, ~], has_direction: true, normalize: auto, credit: *graphland}
tolokers-2: {format: graphland, counts: [11758, ~, ~, 2], metric: average_precision, normalize: auto, credit: *graphland}
city-reviews: {format: graphland, counts: [148801, ~, ~, 2], metric: average_precision, normalize: auto, credit: *graphland}
artnet-exp: {format: graphland, counts: [50405, ~, ~, 2], metric: average_precision, normalize: auto, credit: *graphland}
web-fraud: {format: graphland, counts: [2890331, ~, ~, 2], metric: average_precision, has_direction: true, normalize: auto, credit: *graphland}
hm-prices: {format: graphland, counts: [46563, ~, ~, 1], metric: r2, normalize: auto, credit: *graphland}
avazu-ctr: {format: graphland, counts: [76269, ~, ~, 1], metric: r2, normalize: auto, credit: *graphland}
city-roads-m: {format: graphland, counts: [57073, ~, ~, 1], metric: r2, has_direction: true, normalize: auto, credit: *graphland}
city-roads-l: {format: graphland, counts: [142257, ~, ~, 1], metric: r2, has_direction: true, normalize: auto, credit: *graphland}
twitch-views: {format: graphland, counts: [168114, ~, ~, 1], metric: r2, normalize: auto, credit: *graphland}
artnet-views: {format: graphland, counts: [50405, ~, ~, 1], metric: r2, normalize: auto, credit: *graphland}
web-traffic: {format: graphland, counts: [2890331, ~, ~, 1], metric: r2, has_direction: true, normalize: auto, credit: *graphland}
