description: A corridor of the same size and materials, with another diffuse tail.
extends: corridor
scene: corridor-other
room: {seed: 1}
