color: blue
size: 10000000
global: {tier: bronze, own: part}
exports:
  shared: {exported: from-part}
nested:
  deep: {answer: 42}
