# A first run on real games, with the demo's small models. Not tuned on them.
data: {source: guesswhat, max_games: 4000}
features: {backbone: vgg16}
